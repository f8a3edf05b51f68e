#pragma once

#include <deque>

#include "daemon/ceiling.h"
#include "daemon/control/server.h"
#include "daemon/fabric_watch.h"
#include "daemon/flight_recorder.h"
#include "metrics/publish/publisher.h"
#include "path/live/path_watch.h"
#include "path/mesh/mesh_watch.h"
#include "stall/analyzer.h"
#include "stall/recent_ticks.h"
#include "stall/report/job_totals.h"
#include "stall/series/fix_turns.h"
#include "stall/series/seats.h"

namespace whystall {

// What the agent does in each tick.
class Monitor {
 public:
  // `control` is null if the socket could not be opened.
  Monitor(const Settings& settings, Publisher& publisher, ControlServer* control);
  Monitor(const Monitor&) = delete;
  ~Monitor();

  // A command or trouble on the fabric can call for an early one.
  void tick(Sampler& sampler, bool is_early);
  Nanos tick_length() const;
  void reconfigure(const Settings& settings);
  void finish(const Sampler& sampler);

 private:
  void start_probing();
  void stop_path_watches();
  Result<std::vector<JobSummary>> summarize(const std::string& name,
                                            const std::optional<Owner>& owner) const;
  void pass_to_recorder(const Period& settled, const ClientSelections& clients);
  HookPlan plan_hooks(Nanos now, std::size_t commands);
  void aim_hooks(const std::vector<Period>& settled, Nanos now, bool has_clients, Sampler& sampler);
  void note_refusals(const Period& settled);
  void publish(const std::vector<Period>& settled, Nanos now);

  Settings settings_;
  Publisher& publisher_;
  ControlServer* control_;
  FabricWatch fabric_;
  Analyzer analyzer_{kLiveHindsight};
  RecentTicks recent_;
  JobTotals totals_;
  SeriesSeats seats_;
  FixTurns fix_turns_;
  std::map<Pid, Thinning> refusals_;  // for the next frame to tell
  History history_;
  FlightRecorder recorder_;
  Ceiling ceiling_;
  Nanos last_tick_ = 0;
  std::size_t commands_ = 0;
  bool something_waits_ = false;
  Nanos trace_io_until_ = 0;
  Nanos last_stall_ = 0;
  Nanos sample_closely_until_ = 0;
  std::deque<PathWatch> path_watches_;
  std::unique_ptr<MeshWatch> mesh_;
  // Old watches end on other threads, since one may hang on a name server or a list of members.
  std::vector<Detached<>> retiring_;
  Nanos names_due_ = 0;
};

}  // namespace whystall
