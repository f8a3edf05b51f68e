#pragma once

#include <deque>

#include "base/background.h"
#include "daemon/incident_quota.h"
#include "metrics/series.h"
#include "stall/model/report.h"
#include "stall/report/spells.h"
#include "store/history.h"
#include "store/recording_header.h"

namespace whystall {

// Saves the history around each stall and each finding as an incident.
//
// The files are written on another thread, one batch at a time, so sampling never waits for the
// disk. An incident holds only what the history in memory still has when its batch starts.
class FlightRecorder {
 public:
  FlightRecorder(const Settings& settings, const History& history);

  void reconfigure(const Settings& settings);
  void add(const Period& settled);
  // `window` is the time that the finding was drawn from.
  void add(const Finding& finding, Span window, const Period& tick);
  void save_due(Nanos now);
  // The jobs whose share has kept a stall from being saved, since the last call.
  std::set<std::string> take_refused() { return std::exchange(refused_, {}); }
  // When the agent stops: saves what is still going on, if the disk is quick about it.
  void finish();

  void fill_series(SeriesStore& store) const;
  static const MetricSet& metrics();

 private:
  // An incident is saved twice: as a draft at once, so that it can be looked at, and whole when the
  // time after it has passed.
  struct Pending {
    Spell spell;
    Span focus;
    bool is_drafted = false;
    bool is_complete = false;
    // Passed from the thread that saves the draft to the one that saves the whole. They never
    // overlap.
    std::shared_ptr<bool> is_on_disk = std::make_shared<bool>();
  };
  struct Saves {
    std::uint64_t saved = 0;
    std::uint64_t failed = 0;
    std::vector<Spell> given_up;
  };

  void consider(const Spell& spell, Span focus);
  void save(std::vector<Pending> batch);

  RecorderSettings settings_;
  RecordingHeader header_;
  const History& history_;
  SpellFinder finder_;
  IncidentQuota quota_;
  std::deque<Pending> pending_;
  std::uint64_t skipped_ = 0;
  std::set<std::string> refused_;
  Nanos complain_after_ = 0;
  Shared<Saves> saves_;
  Detached<> saver_;  // one at a time, so that a disk that hangs holds only one thread
};

}  // namespace whystall
