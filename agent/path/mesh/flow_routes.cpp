#include "path/mesh/flow_routes.h"

#include <fmt/format.h>

#include <set>

#include "base/maps.h"
#include "path/model/mesh.h"

namespace whystall {
namespace {

// Packets count as sprayed if two routers answer for one hop in a third of the flows. With two
// probes for each hop, spraying over two routers shows in half of the flows.
constexpr std::size_t kSprayedIfOneFlowIn = 3;

}  // namespace

void FlowRoutes::add_trace(const std::vector<ProbeOutcome>& outcomes) {
  std::map<FlowId, std::map<std::size_t, std::string>> heard;
  std::map<FlowId, FlowExtent> extents;
  std::set<FlowId> wandering;
  for (const ProbeOutcome& outcome : outcomes) {
    extents[outcome.flow].note(outcome);
    if (outcome.answer != Answer::expired) continue;
    std::string& address = heard[outcome.flow][static_cast<std::size_t>(outcome.ttl - 1)];
    if (!address.empty() && address != outcome.address) wandering.insert(outcome.flow);
    address = outcome.address;
  }
  is_sprayed_ = !wandering.empty() && kSprayedIfOneFlowIn * wandering.size() >= heard.size();

  for (const auto& [flow, hops] : heard) {
    std::vector<std::string>& route = routes_[flow];
    for (const auto& [index, address] : hops) {
      // What lay beyond a hop that has changed no longer holds.
      if (index < route.size() && route[index] != address && route[index] != kSilentHop)
        route.resize(index);
      if (index >= route.size()) route.resize(index + 1, std::string(kSilentHop));
      route[index] = address;
    }
    if (const int end = extents[flow].end; end > 0)
      route.resize(static_cast<std::size_t>(end - 1), std::string(kSilentHop));
  }
}

std::string FlowRoutes::path_of(FlowId flow) const {
  if (is_sprayed_) return std::string(kSprayedPath);
  return fmt::format("{}", fmt::join(value_in(routes_, flow), " "));
}

}  // namespace whystall
