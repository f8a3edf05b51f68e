// The one place where a selected job's data is parted from the other jobs'. Everything that a
// command shows or saves for a selection has passed through it, and so has a job's incident.
//
// It builds each frame anew from what is allowed in, so a new field stays out until it is added
// here or in stall/filter/belongings.cpp.
#pragma once

#include "stall/analyzer.h"
#include "stall/filter/admission.h"
#include "stall/filter/late_entries.h"
#include "stall/filter/neighbours.h"
#include "stall/filter/owners_view.h"

namespace whystall {

class JobFilter {
 public:
  // With an empty selection it lets everything through.
  explicit JobFilter(Selection selection, Meaning meaning = {})
      : admission_(std::move(selection), std::move(meaning)) {}
  // For frames in which only the selected jobs were watched. They still tell of the whole node.
  static JobFilter for_all_watched(Selection selection) {
    JobFilter filter(std::move(selection));
    filter.admission_.take_all_as_selected();
    return filter;
  }
  // All that someone who is no operator may see.
  static JobFilter for_owner(const Owner& owner) {
    JobFilter filter({});
    filter.admission_.take_all_of(owner);
    filter.owners_view_.emplace(owner);
    return filter;
  }

  void apply(Frame& frame);
  void apply(Period& digest);
  bool has_matched() const { return has_matched_ || admission_.is_open(); }

 private:
  void note_belongings(const Frame& frame);
  Frame visible_frame(const Frame& frame, const std::set<Pid>& news);
  void add_watched_rivals(const Frame& frame, NodeCounters& node) const;

  bool has_matched_ = false;
  Admission admission_;
  Belongings own_;
  std::map<DeviceId, Mount> mounts_;       // all, since the job may come to use one
  std::map<DeviceId, Mount> told_mounts_;  // as the job knows them
  NodeCounters before_;
  LateEntries late_entries_;
  Analyzer blames_{0};  // to learn which neighbours may be named
  Neighbours neighbours_;
  std::optional<OwnersView> owners_view_;  // in place of those two
};

}  // namespace whystall
