// The routes to one target, whether we traced them or read them from a file. Any text in a report
// may come from a file or from DNS: views must clean it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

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

// The times are those of the one responder; the counts cover the others too.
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

// One responder's answers at the usual rate of probes, and at a higher one.
struct RateCheck {
  std::string address;
  Losses usual;
  double usual_seconds = 0;
  Losses fast;
  double fast_seconds = 0;
  bool answered = false;  // a device that has gone silent has no rate limit
};

// The target's answers to another protocol.
struct ProtocolCheck {
  Protocol protocol = Protocol::tcp;
  Losses losses;
  std::size_t flows = 0;
};

// A flow that moved while it was being traced.
struct FlowMove {
  FlowId flow = 0;
  int ttl = 0;
  std::string before;
  std::string after;
  Nanos when = 0;
};

enum class Severity : std::uint8_t { info, warning, critical };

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

  // What a live run can do about it.
  bool wants_more_probes = false;
  bool wants_protocol_check = false;
};

struct PathJudgement {
  std::vector<PathFinding> findings;  // worst first
  std::vector<std::string> notes;

  bool has_problem() const { return !findings.empty() && findings[0].severity != Severity::info; }
};

struct PathReport {
  std::string tool;
  std::string file;    // empty for a live run
  std::string source;  // these two are like a responder's address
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

// Several reports, and what they show together.
struct Explanation {
  std::vector<PathReport> reports;
  PathJudgement judgement;
};

struct PathRules {
  double loss_warning = 0.001;
  double loss_critical = 0.01;
  Nanos latency_step = 2 * kMillisecond;
  Nanos first_hop = kMillisecond;
  double baseline_factor = 2;
  // Round trips of tens of microseconds double when a CPU has been idle.
  Nanos baseline_margin = kMillisecond / 5;
};

}  // namespace whystall
