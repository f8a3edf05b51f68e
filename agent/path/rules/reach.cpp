// Judges the paths that do not reach the target: a router refuses them, they loop, they vanish
// where other flows pass (a black hole), or nothing reaches the target at all. Silence alone is
// weak evidence, since firewalls and rate limits cause it too, so only the first three are critical
// without a further check.
#include <set>

#include <fmt/format.h>

#include "base/units.h"
#include "path/rules/checks.h"
#include "path/rules/odds.h"
#include "path/rules/rules.h"
#include "path/rules/wording.h"

namespace whystall {
namespace {

class ReachJudge {
 public:
  ReachJudge(const PathReport& report, const PathReport* baseline, PathJudgement& judgement)
      : report_(report), baseline_(baseline), judgement_(judgement) {}

  void judge() {
    std::map<std::pair<std::string, std::string>, std::vector<const Path*>> refused;
    std::map<std::string, std::vector<const Path*>> swallowed;
    std::map<std::string, std::vector<const Path*>> looping;
    const Path* furthest = nullptr;
    for (const Path& path : report_.paths) {
      if (path.reached || path.hops.empty()) continue;
      if (const PathHop* last = last_answering(path); last && !last->refusal.empty()) {
        refused[{last->address, last->refusal}].push_back(&path);
      } else if (!path.hops.back().refusal.empty()) {
        report_nameless_refusal(path);
      } else if (path.loops()) {
        looping[last_address(path)].push_back(&path);
      } else if (stops_where_others_pass(path)) {
        swallowed[last_address(path)].push_back(&path);
      } else if (!furthest || path.answering_length() > furthest->answering_length()) {
        furthest = &path;
      }
    }
    for (const auto& [refusal, paths] : refused)
      report_refusal(refusal.first, refusal.second, paths);
    for (const auto& [address, paths] : swallowed) report_black_hole(address, paths);
    for (const auto& [address, paths] : looping) report_loop(address, paths);
    if (furthest && !report_.any_reached()) report_silent_target(*furthest, !swallowed.empty());
    report_silent_hops();
  }

 private:
  static const PathHop* last_answering(const Path& path) {
    const std::size_t length = path.answering_length();
    return length > 0 ? &path.hops[length - 1] : nullptr;
  }

  std::string last_address(const Path& path) const {
    const PathHop* last = last_answering(path);
    return last ? last->address : report_.source;
  }

  std::string share_of_flows(const std::vector<const Path*>& paths) const {
    std::size_t flows = 0;
    for (const Path* path : paths) flows += path->flow_count();
    return report_.flow_count() > 1 ? fmt::format("{} of {} flows", flows, report_.flow_count())
                                    : "the probes";
  }

  // Whether other flows get answers beyond this path's end so reliably that its silence is neither
  // chance nor a rate limit.
  bool stops_where_others_pass(const Path& path) const {
    const std::size_t length = path.answering_length();
    if (length == path.hops.size()) return false;
    // The rows after the first silent one are left out, but were probed as often.
    const std::uint64_t tries = path.hops[length].losses().sent;
    return std::ranges::any_of(report_.paths, [&](const Path& other) {
      if (other.loops()) return false;
      for (std::size_t i = length; i < other.answering_length(); ++i) {
        const PathHop& hop = other.hops[i];
        if (!hop.is_silent() && hop.losses().fraction() < kSeldomAnswers &&
            nature_of_loss(report_, hop.address) != LossNature::rate_limit &&
            chance_of_gap({tries, tries}, hop.losses()) < kUnlikely) {
          return true;
        }
      }
      return false;
    });
  }

  // The far end of a black hole never answers. It can be named only from the baseline, or if all
  // other paths meet there.
  std::string next_hop_after(const Path& path) const {
    const std::size_t length = path.answering_length();
    std::set<std::string> candidates;
    for (const Path& before : baseline_ ? std::span(baseline_->paths) : std::span<const Path>()) {
      if (length < before.hops.size() && !path.flows.empty() &&
          std::ranges::count(before.flows, path.flows[0]) > 0 &&
          (length == 0 || before.hops[length - 1].address == last_address(path))) {
        return before.hops[length].address;
      }
    }
    std::size_t passing = 0;
    for (const Path& other : report_.paths) {
      if (other.answering_length() <= length) continue;
      candidates.insert(other.hops[length].address);
      ++passing;
    }
    const bool meet =
        candidates.size() == 1 && (passing > 1 || *candidates.begin() == report_.target);
    return meet ? *candidates.begin() : "";
  }

  void report_black_hole(const std::string& from, const std::vector<const Path*>& paths) {
    PathFinding finding{PathProblem::unreachable, Severity::critical, from,
                        next_hop_after(*paths[0])};
    const std::string link = finding.to.empty()
                                 ? "the link after " + report_.label(from)
                                 : report_.label(from) + " -> " + report_.label(finding.to);
    finding.text = fmt::format("{} is a black hole: {} vanish there, and the others pass.", link,
                               share_of_flows(paths));
    if (!paths[0]->flows.empty()) {
      finding.text += fmt::format(" One of them has source port {}.", paths[0]->flows[0]);
    }
    finding.advice = fmt::format(
        "on {}, check the next hops towards {} and take the dead one out of the ECMP group", from,
        report_.target);
    finding.loss_ratio = 1;
    judgement_.findings.push_back(std::move(finding));
  }

  void report_refusal(const std::string& address, const std::string& refusal,
                      const std::vector<const Path*>& paths) {
    judgement_.findings.push_back(
        {PathProblem::unreachable, Severity::critical, address, report_.target,
         fmt::format("{} refuses {}: {}.", report_.label(address), share_of_flows(paths), refusal),
         fmt::format("check the routes, filters and MTU on {}, and that the target is up",
                     address)});
  }

  // mtr and Windows print the error in place of the router that sent it.
  void report_nameless_refusal(const Path& path) {
    PathFinding finding{
        PathProblem::unreachable,
        Severity::critical,
        last_address(path),
        report_.target,
        fmt::format("{} refuses the probes at hop {}: {}.",
                    path.hops.back().ttl == 1 ? "the source or its router" : "a router",
                    path.hops.back().ttl, path.hops.back().refusal),
        "check that the target is up, and the routes and filters at the last hop "
        "that answers and the next"};
    finding.placed = false;
    judgement_.findings.push_back(std::move(finding));
  }

  void report_loop(const std::string& address, const std::vector<const Path*>& paths) {
    judgement_.findings.push_back({PathProblem::unreachable, Severity::critical, address,
                                   report_.target,
                                   fmt::format("{} go round in a loop through {}.",
                                               share_of_flows(paths), report_.label(address)),
                                   "check the routes on that device and its neighbour"});
  }

  // Whether the trace ended at its highest TTL, and not in silence. We and mtr add one silent row
  // only when later hops were tried, as does trippy. The others list every hop that they tried, so
  // one silent row there is still too few.
  bool was_cut_short(const Path& path) const {
    const bool lists_all = report_.tool != "mtr" && report_.tool != "trippy" && path.flows.empty();
    const std::size_t length = path.answering_length();
    return path.hops.back().ttl - path.hops[length - 1].ttl <= (lists_all ? 1 : 0);
  }

  // Many healthy hosts ignore one kind of probe.
  std::string_view other_probes_to_try() const {
    switch (protocol_of(report_)) {
      case Protocol::udp:
        return "first trace with ICMP or TCP probes (traceroute -I, or -T -p PORT), since many "
               "hosts ignore UDP; if those fail too, ";
      case Protocol::icmp:
        return "first trace with TCP probes (traceroute -T -p PORT), since many hosts ignore ICMP; "
               "if those fail too, ";
      default:
        return {};
    }
  }

  void report_silent_target(const Path& path, bool has_black_hole) {
    const std::string target =
        report_.target.empty() ? "the target" : report_.label(report_.target);
    const PathHop* last = last_answering(path);
    PathFinding finding{PathProblem::unreachable, Severity::warning, last_address(path),
                        report_.target};
    finding.placed = false;
    if (const ProtocolCheck* check = answered_check(report_)) {
      finding = {PathProblem::silent_hop, Severity::info, {}, report_.target};
      finding.text = fmt::format("{} answers {} probes, but {}.", target, name_of(check->protocol),
                                 has_black_hole ? "its other answers may go into the black hole"
                                                : "not these, which is harmless");
    } else if (last && was_cut_short(path)) {
      const int end = path.hops.back().ttl;
      judgement_.notes.push_back(
          report_.target.empty()
              ? fmt::format(
                    "The trace ends at hop {}, and nothing in it says that this is the target.",
                    end)
              : fmt::format("The trace ends at hop {}, before it reaches {}.", end, target));
      return;
    } else {
      // Where three protocols get no answer, a firewall is the less likely cause.
      const bool checked = !report_.protocol_checks.empty();
      finding.severity = checked ? Severity::critical : Severity::warning;
      finding.wants_protocol_check = true;
      finding.text =
          fmt::format("{} does not answer{}, and {}. It is down, cut off, or behind a firewall.",
                      target, checked ? " by any protocol" : "",
                      last ? fmt::format("the last hop that does is {} at hop {}",
                                         report_.label(last->address), last->ttl)
                           : "nor does any hop");
      finding.advice = std::string(checked ? "" : other_probes_to_try()) +
                       "check that it is up, and then the route and filters after that hop";
    }
    judgement_.findings.push_back(std::move(finding));
  }

  void report_silent_hops() {
    std::set<int> ttls;
    for (const Path& path : report_.paths) {
      for (std::size_t i = 0; i < path.answering_length(); ++i) {
        if (path.hops[i].is_silent()) ttls.insert(path.hops[i].ttl);
      }
    }
    if (ttls.empty()) return;
    judgement_.findings.push_back(
        {PathProblem::silent_hop,
         Severity::info,
         {},
         {},
         fmt::format("{} {} {} not answer, which is harmless: later hops do.",
                     ttls.size() > 1 ? "hops" : "hop", fmt::join(ttls, ", "),
                     ttls.size() > 1 ? "do" : "does")});
  }

  const PathReport& report_;
  const PathReport* baseline_;
  PathJudgement& judgement_;
};

}  // namespace

Protocol protocol_of(const PathReport& report) {
  const bool sends_udp = report.tool == "traceroute" || report.tool == "tracepath";
  return report.protocol.value_or(sends_udp ? Protocol::udp : Protocol::icmp);
}

void judge_reach(const PathReport& report, const PathReport* baseline, PathJudgement& judgement) {
  ReachJudge(report, baseline, judgement).judge();
}

}  // namespace whystall
