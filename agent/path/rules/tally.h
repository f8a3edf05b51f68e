// Adds up the outcomes of probes, and groups the flows by the route that they take.
//
// The hard part is silence. A rate-limited router answers some flows and not others, which would
// make one route look like many. So a flow with gaps joins a fuller route if its silence there may
// be chance, and if only one route fits.
#pragma once

#include <map>
#include <vector>

#include "path/model/path.h"

namespace whystall {

class Tally {
 public:
  void add(const ProbeOutcome& outcome);

  std::vector<Path> paths() const;
  std::vector<FlowMove> moves() const;

 private:
  // One hop of one flow.
  struct Cell {
    Losses losses;
    std::map<std::string, RoundTrips> answers;
    std::string address;  // the latest
    Answer answer = Answer::none;
    std::string refusal;

    // A route that changes gives long streaks from one address; spraying packets gives short ones.
    std::string steady;
    std::uint64_t streak = 0;
    std::uint64_t short_streaks = 0;
    std::uint64_t long_streaks = 0;
    std::optional<FlowMove> move;

    void add_answer(const ProbeOutcome& outcome);
    bool is_sprayed() const;
    std::string responder() const;
  };
  struct Flow {
    FlowExtent extent;
    std::map<int, Cell> cells;
  };
  using Route = std::map<int, std::string>;  // by TTL; only those that answered

  Route route_of(const Flow& flow) const;
  std::map<Route, std::vector<FlowId>> group_flows() const;
  Losses losses_at(const std::vector<FlowId>& flows, int ttl) const;
  bool explains_silence(const Route& full, const std::vector<FlowId>& full_flows,
                        const Route& partial, FlowId flow) const;
  PathHop hop_of(const std::vector<FlowId>& flows, int ttl, const std::string& address) const;

  std::map<FlowId, Flow> flows_;
  std::string target_;  // once it has answered
  int target_ttl_ = 0;
};

}  // namespace whystall
