// The probes between this node and others of the mesh.
#pragma once

#include "metrics/series.h"
#include "path/model/mesh.h"

namespace whystall {

struct MeshSeries : MetricSet {
  Metric up{this, "whystall_mesh_up", gauge, "", "1 while this node probes its peers."};
  Metric listed{this, "whystall_mesh_listed_peers", gauge, "", "The nodes in the list of peers."};
  Metric peer_up{this, "whystall_mesh_peer_up", gauge, "peer method",
                 "1 if a peer answers on any flow, by echo or by tcp."};
  Metric probes{this,
                "whystall_mesh_probes_total",
                counter,
                "peer path",
                "Probes sent to a peer that is up, by the routers on their way out.",
                at_most(1024)};
  Metric lost{this, "whystall_mesh_lost_probes_total", counter, "peer path direction",
              "Those that were lost: outbound, on the return, or in an unknown direction."};
  Metric all_lost{this, "whystall_mesh_all_lost_probes_total", counter, "",
                  "Their sum, which is far cheaper to query over a fleet."};
  Metric round_trips{this, "whystall_mesh_round_trip_seconds_total", counter, "peer",
                     "The round trips of the rest, added up."};
  Metric requests{this, "whystall_mesh_requests_total", counter, "outcome",
                  "Datagrams that this node's responder answered or ignored. It ignores traces."};

  void fill(const MeshUpdate& update, Nanos now, SeriesStore& store) const {
    store.at(up, {}).value = update.up ? 1 : 0;
    store.at(listed, {}).value = static_cast<double>(update.listed);
    store.at(requests, {"answered"}).value += static_cast<double>(update.answered);
    store.at(requests, {"ignored"}).value += static_cast<double>(update.ignored);
    double& lost_in_all = store.at(all_lost, {}).value;
    store.clear(peer_up);
    for (const auto& [address, peer] : update.neighbours) {
      store.at(peer_up, {address, peer.has_responder ? "echo" : "tcp"}).value = peer.up ? 1 : 0;
      store.note_seen("mesh peer " + address, now);
      store.at(round_trips, {address}, "mesh peer " + address).value +=
          to_seconds(peer.round_trips);
      for (const auto& [path, counts] : peer.paths) {
        const std::string owner = "mesh path " + path + " to " + address;
        store.note_seen(owner, now);
        store.at(probes, {address, path}, owner).value += static_cast<double>(counts.sent);
        for (std::size_t i = 0; i < kLossDirections.size(); ++i) {
          lost_in_all += static_cast<double>(counts.lost[i]);
          // Only a responder tells the direction. A series that is expected starts at zero.
          const bool is_expected =
              (LossDirection(i) != LossDirection::unknown) == peer.has_responder;
          if (!is_expected && counts.lost[i] == 0) continue;
          store.at(lost, {address, path, std::string(kLossDirections[i])}, owner).value +=
              static_cast<double>(counts.lost[i]);
        }
      }
    }
  }

  // For when the mesh has been turned off.
  void clear_gauges(SeriesStore& store) const { store.clear({&up, &listed, &peer_up}); }
};

inline constexpr MeshSeries kMeshSeries;

}  // namespace whystall
