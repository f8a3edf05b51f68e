#pragma once

#include <deque>
#include <vector>

#include "path/mesh/echo.h"
#include "path/model/mesh.h"

namespace whystall {

struct MeshOutcome {
  std::size_t flow = 0;
  std::optional<LossDirection> loss;
  Nanos round_trip = 0;
};

// Decides what became of the probes to one neighbour.
//
// A probe is lost a second after a later one was answered, so a neighbour that is merely slow loses
// none. When a whole round goes unanswered, the neighbour is down or restarting, and no path is to
// blame: those probes have no outcome.
class ProbeLog {
 public:
  static constexpr Nanos kPatience = kSecond;

  ProbeLog(std::size_t flows, bool has_responder);

  std::uint32_t add(std::size_t flow, Nanos now);  // returns its sequence number
  void answer(const Echo& echo, Nanos now);
  std::vector<MeshOutcome> settle(Nanos now);

  std::optional<bool> is_up() const { return is_up_; }  // nothing until that is known

 private:
  struct Sent {
    std::size_t flow = 0;
    Nanos sent_at = 0;
    std::optional<Nanos> answered_at;
    std::optional<bool> arrived;
  };

  void drop_first(std::size_t count);

  std::size_t outage_length_;
  bool has_responder_;
  std::deque<Sent> probes_;
  std::uint32_t first_ = 0;
  std::optional<bool> is_up_;
};

}  // namespace whystall
