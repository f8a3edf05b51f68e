#pragma once

#include <set>
#include <thread>

#include "path/mesh/flow_routes.h"
#include "path/mesh/members.h"
#include "path/mesh/pinger.h"
#include "path/mesh/responder.h"

namespace whystall {

// This node's part in the mesh, on a thread of its own. It traces the flows to its neighbours,
// probes them until the next trace is due, and begins again.
class MeshWatch {
 public:
  explicit MeshWatch(const Settings& settings);

  // The counts start again from zero.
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
  Nanos stretch_ = 4 * kSecond;  // between traces: short at first, while the neighbours start too
  std::set<std::string> warnings_;
  std::mutex mutex_;  // for the next two
  MeshUpdate update_;
  std::unique_ptr<EchoResponder> responder_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace whystall
