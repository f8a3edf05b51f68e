// Divides a wait on Lustre or GPFS by what their clients count.
//
// Lustre times each call to a target, with the network and the server together. So a target is
// judged beside the others, and the network by this node's ports and connections. GPFS times the
// network's part of each call, and the server has what that leaves of the wait.
//
// Limits: the counts are of the node, and not of a job. What they do not clearly place stays with
// the mount, as `slow_filesystem`.
#pragma once

#include <string>
#include <vector>

#include "stall/verdict/evidence.h"

namespace whystall {

struct ServerShare {
  Reason reason = Reason::unknown;
  std::string subject;
  double share = 0;  // of the wait
  Hop hop = info(reason).hop;
};

// Empty on any other mount, and where a port in trouble is the likelier cause.
std::vector<ServerShare> shares_on_parallel_mount(const RankContext& context,
                                                  const Activity& activity);

const LustreClient* lustre_client(const RankContext& context, DeviceId filesystem);
const GpfsClient* gpfs_client(const RankContext& context, DeviceId filesystem);

// The calls that one kind of wait is for, to the targets that serve it.
struct LustreCalls {
  std::map<std::string_view, LustreTransfers> by_target;
  LustreTransfers total;
  LustreTransfers usual;                   // of the target in the middle
  std::map<std::string_view, Nanos> slow;  // the time in those far slower than that
  bool are_to_mdts = false;
};

LustreCalls calls_behind(const LustreClient& client, State state);

LustreTarget busiest_target(const LustreClient& client, bool of_mdts);

// Whether another target of that one's server answers reads quickly, and so over a sound path.
bool has_quick_sibling(const LustreClient& client, const std::string& target);

// The connections to a server, if they lose enough to hold it up.
const TcpSegments* lossy_connections(const LustreClient& client, const std::string& server);

// The mean of a rank's waits of one kind on a mount, in seconds.
double mean_wait_like(const Ledger& ledger, const Activity& like);

}  // namespace whystall
