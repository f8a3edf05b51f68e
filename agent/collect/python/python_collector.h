#pragma once

#include <set>

#include "collect/collector.h"

namespace whystall {

// Runs bpf/python.bpf.c, and turns its pointers into names.
class PythonCollector final : public Collector {
 public:
  Result<> collect(Frame& /*frame*/) override { return {}; }

  // The trainers' threads are sampled closely, and those of the other processes now and then.
  // Processes in `unwanted`, and outsiders, are not read at all. It takes effect at once.
  Result<> aim(const std::set<Tid>& /*trainers*/, const std::set<Pid>& /*unwanted*/) { return {}; }
};

}  // namespace whystall
