#pragma once

#include "frame/selection.h"
#include "stall/filter/job_filter.h"
#include "stall/live_overview.h"
#include "store/recording.h"

namespace whystall {

// Shows a recording as it looked at any time. A seek costs the same however long the file is.
class Player {
 public:
  Player(Recording& recording, Selection selection, Nanos window, double threshold)
      : recording_(recording),
        selection_(std::move(selection)),
        window_(window),
        threshold_(threshold) {}

  // The time is held within the recording. Returns whether the overview has changed.
  Result<bool> go_to(Nanos time);

  Nanos position() const { return position_; }
  bool has_matched() const { return reading_->filter.has_matched(); }
  Overview overview() const { return reading_->live.overview(); }

 private:
  struct Reading {
    JobFilter filter;
    LiveOverview live;
    Nanos fed_until = 0;
  };

  Recording& recording_;
  Selection selection_;
  Nanos window_;
  double threshold_;
  Nanos position_ = 0;
  std::optional<Reading> reading_;
};

}  // namespace whystall
