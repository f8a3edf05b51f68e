// What each trainer and worker did in one tick, for a trace viewer.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "frame/ids.h"

namespace whystall {

inline constexpr std::string_view kStallPiece = "stall";

struct TrackPiece {
  Span span;
  std::string name;
  std::string_view meanwhile;  // in a stall, what the loader was doing
};

struct ThreadTrack {
  enum class Role : std::uint8_t { trainer, copies, code, worker, relay };

  std::string job;
  Pid rank_pid = 0;
  std::optional<std::uint32_t> rank;
  Tid tid = 0;
  Role role = Role::trainer;
  std::vector<TrackPiece> pieces;  // in order, and without overlap
};

}  // namespace whystall
