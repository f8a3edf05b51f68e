// What the probes between agents have found.
#pragma once

#include <array>
#include <map>
#include <string>

#include "base/address.h"
#include "base/time.h"

namespace whystall {

// Only a neighbour with a responder can tell loss on the way out from loss on the way back.
enum class LossDirection : std::uint8_t { outbound, back, unknown };
inline constexpr std::array<std::string_view, 3> kLossDirections{"outbound", "return", "unknown"};

// A path is the addresses of its routers, with spaces between them, or else this word.
inline constexpr std::string_view kSprayedPath = "sprayed";
inline constexpr std::string_view kSilentHop = "?";

struct MeshCounts {
  std::uint64_t sent = 0;
  std::array<std::uint64_t, kLossDirections.size()> lost{};
};

struct MeshNeighbourUpdate {
  bool up = false;
  bool has_responder = false;
  std::map<std::string, MeshCounts> paths;
  Nanos round_trips = 0;
};

struct MeshUpdate {
  bool up = false;
  std::size_t listed = 0;
  std::map<std::string, MeshNeighbourUpdate> neighbours;  // by address
  std::uint64_t answered = 0;                             // by our responder
  std::uint64_t ignored = 0;
};

}  // namespace whystall
