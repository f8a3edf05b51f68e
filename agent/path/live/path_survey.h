// Traces one target, and runs the checks that the rules ask for.
//
// Ordinary probes fill the report. Where a hop loses some, two short checks follow, whose probes
// are kept out of the report's table. The rate check probes that hop faster, to tell a rate limit
// from real loss. The protocol check sends TCP SYNs or pings to the target, whose answers are
// seldom limited; it needs root, and is skipped without.
#pragma once

#include <deque>

#include "path/probe/tracer.h"
#include "path/rules/tally.h"

namespace whystall {

class PathSurvey {
 public:
  // With no descriptor, in our own network namespace. Names are always looked up in our own.
  static Result<PathSurvey> open(const TraceSettings& settings, const PathRules& rules,
                                 Descriptor netns = {});

  Result<> probe(const Pace& pace, const KeepGoing& keep_going);

  // Checks whether the losses since the last call are real. It sends up to four times as fast as
  // `pace`.
  Result<> check(const Pace& pace, const KeepGoing& keep_going);

  // Probes and checks. Given a `longest`, it also shares the probes evenly between the paths, and
  // goes on for as long as that would place a loss.
  Result<> investigate(Pace pace, Nanos longest, const KeepGoing& keep_going);

  // From now on, a report covers no more than this.
  void limit_to(Nanos window) { window_ = window; }
  const std::deque<ProbeOutcome>& outcomes_in_window() const { return outcomes_; }

  // The report's `judgement` is left empty.
  PathReport report() const;

 private:
  template <typename Check>
  struct Dated {
    Nanos time = 0;
    Check check;
  };

  PathSurvey(TraceSettings settings, const PathRules& rules, Descriptor netns, Channel channel);

  Result<> check_rates(const Pace& pace, const KeepGoing& keep_going);
  void check_protocol(Protocol protocol, const Pace& pace, const KeepGoing& keep_going);
  bool any_finding(bool PathFinding::*wants) const;
  void forget_old();

  TraceSettings settings_;
  PathRules rules_;
  Descriptor netns_;
  Tracer tracer_;
  Nanos unix_start_ = unix_now();
  Nanos probed_ = 0;
  Tally tally_;
  Nanos window_ = 0;
  std::deque<ProbeOutcome> outcomes_;

  Tally unchecked_;
  Nanos unchecked_for_ = 0;
  std::map<std::string, Dated<RateCheck>> rate_checks_;
  Dated<std::vector<ProtocolCheck>> protocol_checks_;
};

}  // namespace whystall
