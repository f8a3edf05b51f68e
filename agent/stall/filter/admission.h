#pragma once

#include <map>
#include <optional>
#include <set>

#include "frame/frame.h"
#include "frame/selection.h"

namespace whystall {

// Which processes a selection covers. One is admitted when it or its parent matches, or when its
// parent was admitted, and stays so for life. Any other process that wakes those is an outsider.
class Admission {
 public:
  // With no selection, it covers all that are watched as jobs.
  explicit Admission(std::optional<Selection> selection) : selection_(std::move(selection)) {}

  // Returns the processes that have come in, or whose facts have changed.
  std::set<Pid> follow(const Frame& frame);

  const std::set<Pid>& admitted() const { return admitted_; }
  const std::set<Pid>& outsiders() const { return outsiders_; }
  // Of any watched process. Null if there are none.
  const ProcessFacts* facts_of(Pid pid) const;

 private:
  bool is_named(const ThreadSample& thread) const;
  void admit(const Frame& frame, std::set<Pid>& news);
  void admit_outsiders(const Frame& frame, std::set<Pid>& news);

  std::optional<Selection> selection_;
  std::map<Pid, ProcessFacts> facts_;  // of all processes, since one may be admitted later
  std::set<Pid> admitted_;
  std::set<Pid> outsiders_;
};

}  // namespace whystall
