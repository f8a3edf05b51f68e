#pragma once

#include <optional>

#include "cli/child.h"
#include "cli/options.h"
#include "feed/observation.h"
#include "stall/model/report.h"
#include "store/recording.h"

namespace whystall {

// Where a command's frames come from: a recording, the agent if one runs, or else the kernel.
class Source {
 public:
  static Result<Source> open(const Options& options, Nanos usual_duration);

  const Settings& settings() const { return settings_; }
  Pacer& pacer() { return pacer_; }
  Recording* recording() { return recording_ ? &*recording_ : nullptr; }
  bool is_live() const { return !recording_ && last_ == 0; }
  // The recording's own threshold, unless a flag or a config file is given.
  double threshold_for(const RecordingHeader& header) const;
  std::string name(const RecordingHeader& header) const;
  // Nothing for the past, or for a watch that lasts as long as its command.
  std::optional<Nanos> duration() const;
  // What --start, --duration or --last chose of a recording.
  std::optional<Span> part() const { return part_; }

  Result<> feed(ObservationHooks hooks);

  // The paths that the report blames, traced now or when it was recorded.
  std::vector<PeerTrace> traces_for(const Report& report) const;
  // A message, if less was seen than was asked for.
  std::optional<std::string> shortfall(Span seen) const;
  // Whether the frames broke off, and the error if that happened just now.
  bool is_cut() const { return lost_agent_ || (recording_ && recording_->note_on_cut()); }
  Result<> check_ending() const;
  // Waits for the command after --. It is never killed: if it outlasts the watch, it runs on
  // unwatched.
  void await_command() const;

 private:
  Source() = default;

  Result<> read_times(const Options& options, Nanos usual_duration);
  Result<> open_recording(const Options& options);
  Result<> find_agent(const Options& options);
  Result<> prepare_command(const Options& options);

  Settings settings_;
  bool has_own_threshold_ = false;
  Nanos duration_ = 0;
  Nanos last_ = 0;
  Pacer pacer_;
  std::optional<Recording> recording_;
  std::optional<Span> part_;
  Descriptor agent_;
  bool lost_agent_ = false;
  std::optional<Child> child_;
};

}  // namespace whystall
