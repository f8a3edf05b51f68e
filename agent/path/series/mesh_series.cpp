#include "path/series/mesh_series.h"

namespace whystall {

void record_mesh(const MeshUpdate& update, Nanos now, SeriesStore& store) {
  store.at(metric::kMeshUp, {}).value = update.up ? 1 : 0;
  store.at(metric::kMeshListed, {}).value = static_cast<double>(update.listed);
  store.at(metric::kMeshRequests, {"answered"}).value += static_cast<double>(update.answered);
  store.at(metric::kMeshRequests, {"ignored"}).value += static_cast<double>(update.ignored);
  double& all_lost = store.at(metric::kMeshAllLost, {}).value;
  store.clear(metric::kMeshPeerUp);
  for (const auto& [address, peer] : update.neighbours) {
    store.at(metric::kMeshPeerUp, {address, peer.has_responder ? "echo" : "tcp"}).value =
        peer.up ? 1 : 0;
    store.note_seen("mesh peer " + address, now);
    store.at(metric::kMeshRoundTrip, {address}, "mesh peer " + address).value +=
        to_seconds(peer.round_trips);
    for (const auto& [path, counts] : peer.paths) {
      const std::string owner = "mesh path " + path + " to " + address;
      store.note_seen(owner, now);
      store.at(metric::kMeshProbes, {address, path}, owner).value +=
          static_cast<double>(counts.sent);
      for (std::size_t i = 0; i < kLossDirections.size(); ++i) {
        all_lost += static_cast<double>(counts.lost[i]);
        const bool is_told = LossDirection(i) != LossDirection::unknown;
        if (is_told != peer.has_responder && counts.lost[i] == 0) continue;
        store.at(metric::kMeshLost, {address, path, std::string(kLossDirections[i])}, owner)
            .value += static_cast<double>(counts.lost[i]);
      }
    }
  }
}

void clear_mesh_state(SeriesStore& store) {
  for (const Metric* state : {&metric::kMeshUp, &metric::kMeshListed, &metric::kMeshPeerUp})
    store.clear(*state);
}

}  // namespace whystall
