// Uneven traffic across parallel uplinks. Only the recent part counts, since an imbalance that is
// over needs no action.
#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "cluster/rules/rules.h"

namespace whystall {
namespace {

// A few flows never hash evenly, so one uplink must carry this many times as much as the others.
constexpr double kUnevenFactor = 3;
// Of the line rate. An imbalance between links that are nearly idle does no harm.
constexpr double kBusyShare = 0.1;
// The same in bytes a second, where the line rate is not known.
constexpr double kBusyRate = 10e6;
// Of the line rate. With a mean this high, bursts are likely to fill the link.
constexpr double kFullShare = 0.8;

void judge_switch(const ClusterContext& context, const std::string& device,
                  const std::vector<std::string>& interfaces, ClusterFindings& findings) {
  std::map<std::string, const PortFacts*> ports;
  for (const std::string& interface : interfaces) {
    const PortFacts* port = find_in(context.facts.ports, PortKey{device, interface});
    if (port && port->sending && port->up.value_or(true)) ports[interface] = port;
  }
  if (ports.size() < 2) return;
  // A faster link is meant to carry more.
  const bool has_rates =
      std::ranges::all_of(ports, [](const auto& entry) { return entry.second->line_rate > 0; });
  std::map<std::string, double> loads;
  double sent = 0;
  for (const auto& [interface, port] : ports) {
    loads[interface] = *port->sending / (has_rates ? port->line_rate : 1);
    sent += *port->sending;
  }
  const auto ranked = largest_first(loads);
  const auto& [busiest, most] = ranked[0];
  const double others = ratio(total_of(loads) - most, loads.size() - 1);
  const double median = ranked[ranked.size() / 2].second;
  const bool is_full = has_rates && most >= kFullShare;
  const bool carries_most =
      2 * *ports[busiest]->sending > sent && most >= (has_rates ? kBusyShare : kBusyRate);
  if (!(carries_most && most >= kUnevenFactor * others) &&
      !(is_full && most >= kUnevenFactor * std::min(others, median)))
    return;

  const PortKey key{device, busiest};
  const NodeIds nodes = context.topology.nodes_behind(key);
  ClusterFinding finding{
      .kind = "uneven_uplinks",
      .severity = is_full ? Severity::critical : Severity::warning,
      .subject = device,
      .text = fmt::format("{} sends {} of its upward traffic over {}, one of {}", device,
                          format_percent(share(*ports[busiest]->sending, sent)), busiest,
                          format_count(ports.size(), "uplink")),
      .advice = fmt::format(
          "check that the routes on {} have all its uplinks as next hops, with equal weights, and "
          "that its hash takes in the "
          "UDP source port; if so, the jobs have too few flows: raise NCCL_IB_QPS_PER_CONNECTION",
          device),
      .jobs = context.jobs_on(nodes),
      .nodes = context.names_of(nodes),
      .port = key};
  for (const auto& [interface, load] : ranked) {
    finding.evidence.push_back(
        fmt::format("{}, to {}: {} a second{}", interface,
                    context.topology.describe(*context.topology.far_end({device, interface})),
                    format_bytes(*ports[interface]->sending),
                    has_rates ? ", " + format_percent(load) + " of its line" : ""));
  }
  findings.push_back(std::move(finding));
}

}  // namespace

void judge_uplinks(const ClusterContext& context, ClusterFindings& findings) {
  for (const auto& [device, interfaces] : context.topology.uplinks())
    judge_switch(context, device, interfaces, findings);
}

}  // namespace whystall
