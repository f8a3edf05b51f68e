// This node's part in the probe mesh, on a thread of its own.
//
// Every node has the same list of members, and probes only its few neighbours on a ring
// (config/member_list.h), so its cost does not grow with the cluster. Each cycle reads the list,
// finds out which neighbours have a responder, traces the route of each flow, and then probes end
// to end until the next trace is due. Losses are counted by route, and `whystall cluster` finds the
// link that the lossy routes share.
//
// Only the way out can be traced, and probes pause during a trace. A node probes from one address,
// so of several rails only one is covered.
#pragma once

#include <set>
#include <thread>

#include "path/mesh/flow_routes.h"
#include "path/mesh/members.h"
#include "path/mesh/pinger.h"
#include "path/mesh/responder.h"

namespace whystall {

class MeshWatch {
 public:
  explicit MeshWatch(const Settings& settings);

  // Returns what has been counted since the last call.
  MeshUpdate take();

 private:
  struct Neighbour {
    IpAddress address;
    std::optional<int> routers;  // as its responder has counted them, if it has one
    FlowRoutes routes;
  };

  void run(const std::stop_token& stop);
  Result<> follow_list();
  Result<> find_responders(const std::stop_token& stop);
  void trace(Neighbour& neighbour, const std::stop_token& stop);
  Result<> probe(const std::stop_token& stop);
  bool publish(Pinger& pinger);
  void warn_once(const std::string& text);

  MeshSettings mesh_;
  TraceSettings probes_;
  MemberFinder finder_;
  std::vector<Neighbour> neighbours_;
  // The time between traces. It starts short, while the neighbours may be starting too, and doubles
  // up to mesh.retrace.
  Nanos stretch_ = 4 * kSecond;
  std::set<std::string> warnings_;
  std::mutex mutex_;  // for the next two
  MeshUpdate update_;
  std::unique_ptr<EchoResponder> responder_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace whystall
