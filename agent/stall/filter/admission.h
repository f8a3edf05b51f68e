#pragma once

#include <map>
#include <optional>
#include <set>

#include "frame/frame.h"
#include "frame/owner.h"
#include "frame/selection.h"
#include "stall/period.h"

namespace whystall {

// Which processes a selection covers. One is admitted when it or its parent matches, or when its
// parent was admitted, and stays so for life. Any other process that those wait for is an outsider.
//
// A job's name is one user's at a time, as in stall/track/tracker.cpp.
class Admission {
 public:
  Admission(Selection selection, Meaning meaning)
      : selection_(std::move(selection)), meaning_(std::move(meaning)) {}
  // Where the selection has already decided what is watched.
  void take_all_as_selected() { takes_all_ = true; }
  // All of theirs then, and nothing else. That is asked anew of each process, whatever its parent.
  void take_all_of(Owner owner) { owner_ = std::move(owner); }
  bool is_open() const { return selection_.empty() && !owner_; }

  // Returns the processes that have come in, or whose facts have changed.
  std::set<Pid> follow(const Frame& frame);
  // For a digest that ends at this time.
  bool covers(const JobPeriod& job, const RankPeriod& rank, Nanos time) const;

  const std::set<Pid>& admitted() const { return admitted_; }
  const std::set<Pid>& outsiders() const { return outsiders_; }
  bool is_another_job(Pid outsider) const { return of_other_jobs_.contains(outsider); }
  // Of any watched process. Null if there are none.
  const ProcessFacts* facts_of(Pid pid) const;

 private:
  bool has_pid(Pid pid, Nanos time) const;
  bool is_named(const ThreadSample& thread, Nanos time) const;
  std::set<Pid> namesakes_in(const Frame& frame) const;
  void admit(const Frame& frame, std::set<Pid>& news);
  void forget_absent(const Frame& frame);
  void admit_owned(const Frame& frame, std::set<Pid>& news);
  bool may_be_told(Pid outsider) const;
  void admit_outsiders(const Frame& frame, std::set<Pid>& news);

  Selection selection_;
  Meaning meaning_;
  bool takes_all_ = false;
  std::optional<Owner> owner_;
  std::map<Pid, ProcessFacts> facts_;  // of all processes, since one may be admitted later
  std::set<Pid> admitted_;
  std::set<Pid> outsiders_;
  std::set<Pid> of_other_jobs_;  // among those
};

}  // namespace whystall
