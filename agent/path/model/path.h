// The routes to one target, whether we traced them or read them from a file. Any text in a report
// may come from a file or from DNS: views must clean it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "path/model/trace.h"

namespace whystall {

// Times are in seconds. A file may lack any of them.
struct Responder {
  std::string address;  // or a name, where a file has no more; empty if nobody answered
  std::optional<double> last;
  std::optional<double> mean;
  std::optional<double> best;
  std::optional<double> worst;
  std::optional<double> stddev;
};
FIELDS(Responder, 6, Stored<&T::address>, Stored<&T::last>, Stored<&T::mean>, Stored<&T::best>,
       Stored<&T::worst>, Stored<&T::stddev>)

// Round trips as they come in.
class RoundTrips {
 public:
  void add(double seconds, Nanos when);
  RoundTrips& operator+=(const RoundTrips& more);

  std::uint64_t count() const { return count_; }
  Responder of(std::string address) const;

 private:
  std::uint64_t count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double best_ = 0;
  double worst_ = 0;
  double last_ = 0;
  Nanos last_at_ = 0;
};

// One TTL of one path. The times are those of its main responder; the counts cover `others` too.
struct PathHop : Responder {
  int ttl = 0;
  std::uint64_t sent = 0;  // 0 if a file does not say
  std::optional<double> loss_ratio;
  std::size_t flows_losing = 0;
  std::string refusal;
  std::vector<Responder> others;

  bool is_silent() const { return address.empty(); }
  Losses losses() const;
  void set_losses(Losses counted);
};
FIELDS(PathHop, 12, Stored<&T::address>, Stored<&T::last>, Stored<&T::mean>, Stored<&T::best>,
       Stored<&T::worst>, Stored<&T::stddev>, Stored<&T::ttl>, Stored<&T::sent>,
       Stored<&T::loss_ratio>, Stored<&T::flows_losing>, Stored<&T::refusal>, Stored<&T::others>)

struct Path {
  std::vector<FlowId> flows;  // empty for other tools' reports
  std::vector<PathHop> hops;  // by rising TTL
  bool reached = false;

  std::size_t flow_count() const { return std::max<std::size_t>(flows.size(), 1); }

  // The number of hops up to the last one that answered.
  std::size_t answering_length() const;

  // Whether the last hop that answered has been passed twice before, with others in between.
  bool loops() const;
};
FIELDS(Path, 3, Stored<&T::flows>, Stored<&T::hops>, Stored<&T::reached>)

// One responder's answers at the usual rate of probes, and at a higher one.
struct RateCheck {
  std::string address;
  Losses usual;
  double usual_seconds = 0;
  Losses fast;
  double fast_seconds = 0;
  bool answered = false;  // a device that has gone silent has no rate limit
};
FIELDS(RateCheck, 6, Stored<&T::address>, Stored<&T::usual>, Stored<&T::usual_seconds>,
       Stored<&T::fast>, Stored<&T::fast_seconds>, Stored<&T::answered>)

// The target's answers to another protocol.
struct ProtocolCheck {
  Protocol protocol = Protocol::tcp;
  Losses losses;
  std::size_t flows = 0;
};
FIELDS(ProtocolCheck, 3, Stored<&T::protocol>, Stored<&T::losses>, Stored<&T::flows>)

// A flow that moved while it was being traced.
struct FlowMove {
  FlowId flow = 0;
  int ttl = 0;
  std::string before;
  std::string after;
  Nanos when = 0;
};
FIELDS(FlowMove, 5, Stored<&T::flow>, Stored<&T::ttl>, Stored<&T::before>, Stored<&T::after>,
       Stored<&T::when>)

enum class Severity : std::uint8_t { info, warning, critical };

constexpr bool is_known(Severity value) {
  switch (value) {
    case Severity::info:
    case Severity::warning:
    case Severity::critical:
      return true;
  }
  return false;
}

constexpr std::string_view name_of(Severity severity) {
  return std::array{"info", "warning", "critical"}[static_cast<std::size_t>(severity)];
}

enum class PathProblem : std::uint8_t {
  unreachable,
  loss,
  latency_step,
  slow_first_hop,
  above_baseline,
  route_change,
  asymmetric,
  icmp_rate_limit,
  silent_hop,
};

constexpr bool is_known(PathProblem value) {
  switch (value) {
    case PathProblem::unreachable:
    case PathProblem::loss:
    case PathProblem::latency_step:
    case PathProblem::slow_first_hop:
    case PathProblem::above_baseline:
    case PathProblem::route_change:
    case PathProblem::asymmetric:
    case PathProblem::icmp_rate_limit:
    case PathProblem::silent_hop:
      return true;
  }
  return false;
}

constexpr std::string_view name_of(PathProblem kind) {
  return std::array{"unreachable",    "loss",         "latency_step", "slow_first_hop",
                    "above_baseline", "route_change", "asymmetric",   "icmp_rate_limit",
                    "silent_hop"}[static_cast<std::size_t>(kind)];
}

struct PathFinding {
  PathProblem kind = PathProblem::loss;
  Severity severity = Severity::info;
  std::string from;  // either is empty if it is not known
  std::string to;
  std::string text;
  std::string advice;
  bool placed = true;  // false if `from` and `to` are only the best guess
  std::optional<double> loss_ratio;
  std::optional<double> added_seconds;

  // What a live run can do to make this finding surer.
  bool wants_more_probes = false;
  bool wants_protocol_check = false;
};
FIELDS(PathFinding, 11, Stored<&T::kind>, Stored<&T::severity>, Stored<&T::from>, Stored<&T::to>,
       Stored<&T::text>, Stored<&T::advice>, Stored<&T::placed>, Stored<&T::loss_ratio>,
       Stored<&T::added_seconds>, Unstored<&T::wants_more_probes>,
       Unstored<&T::wants_protocol_check>)

struct PathJudgement {
  std::vector<PathFinding> findings;  // worst first
  std::vector<std::string> notes;

  bool has_problem() const { return !findings.empty() && findings[0].severity != Severity::info; }
};
FIELDS(PathJudgement, 2, Stored<&T::findings>, Stored<&T::notes>)

struct PathReport {
  std::string tool;
  std::string file;    // empty for a live run
  std::string source;  // like `target`: an address, or a name if a file has no more
  std::string target;
  std::optional<Protocol> protocol;
  int port = 0;
  int tos = 0;
  int size = 0;
  double unix_start_seconds = 0;
  double seconds = 0;
  std::map<std::string, std::string> names;  // by address
  std::vector<Path> paths;
  std::vector<RateCheck> rate_checks;
  std::vector<ProtocolCheck> protocol_checks;
  std::vector<FlowMove> moves;
  PathJudgement judgement;

  std::size_t flow_count() const;
  bool any_reached() const;

  // "name (address)", or what there is of it.
  std::string label(const std::string& address) const;
  std::string title() const;
};
FIELDS(PathReport, 16, Stored<&T::tool>, Stored<&T::source>, Stored<&T::target>,
       Stored<&T::protocol>, Stored<&T::port>, Stored<&T::tos>, Stored<&T::size>,
       Stored<&T::unix_start_seconds>, Stored<&T::seconds>, Stored<&T::names>, Stored<&T::paths>,
       Stored<&T::rate_checks>, Stored<&T::protocol_checks>, Stored<&T::moves>,
       Stored<&T::judgement>, Unstored<&T::file>)

// Several reports, and what they show together.
struct Explanation {
  std::vector<PathReport> reports;
  PathJudgement judgement;
};

// The limits that flags and the config file can change. The defaults suit a data centre, where a
// healthy path loses nothing and a round trip takes well under a millisecond.
struct PathRules {
  double loss_warning = 0.001;
  double loss_critical = 0.01;
  Nanos latency_step = 2 * kMillisecond;
  Nanos first_hop = kMillisecond;
  double baseline_factor = 2;
  // Latency must exceed the baseline's by this too, since round trips of tens of microseconds
  // double when a CPU has been idle.
  Nanos baseline_margin = kMillisecond / 5;
};

}  // namespace whystall
