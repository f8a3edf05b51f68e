#pragma once

#include <memory>

#include "collect/bpf/idle_entries.h"
#include "collect/bpf/object.h"
#include "frame/node.h"

namespace whystall {

// Runs bpf/fuse.bpf.c.
class FuseCollector {
 public:
  // `threads` is the scheduler's map of watched threads, or null.
  static Result<std::unique_ptr<FuseCollector>> start(const bpf_map* threads);
  ~FuseCollector();

  Result<> collect(Nanos now, NodeCounters& into);

 private:
  struct Programs;
  explicit FuseCollector(std::unique_ptr<Programs> programs);

  std::unique_ptr<Programs> programs_;
  Hooks hooks_;
  IdleEntries<FuseKey> idle_{60 * kSecond};
};

}  // namespace whystall
