#pragma once

#include <map>
#include <set>

#include "frame/frame.h"
#include "frame/selection.h"

namespace whystall {

// Makes frames of many jobs look as if only the selected ones had been watched. A process is
// admitted when it or its parent matches, or when its parent was admitted, and stays so for life.
// Any other process that wakes those is kept as an outsider.
class JobFilter {
 public:
  explicit JobFilter(Selection selection) : selection_(std::move(selection)) {}

  void apply(Frame& frame);
  bool has_matched() const { return has_matched_ || selection_.empty(); }

 private:
  bool is_named(const ThreadSample& thread) const;
  void admit(Frame& frame);
  void admit_outsiders(Frame& frame);

  Selection selection_;
  std::map<Pid, ProcessFacts> facts_;  // of all processes, since one may be admitted later
  std::set<Pid> admitted_;
  std::set<Pid> outsiders_;
  bool has_matched_ = false;
};

}  // namespace whystall
