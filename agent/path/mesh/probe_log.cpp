#include "path/mesh/probe_log.h"

#include <algorithm>

namespace whystall {
namespace {

// So many unanswered probes in a row, or one on each flow if that is more, mean that the neighbour
// is down. A lossy path would hardly lose them all.
constexpr std::size_t kShortestOutage = 8;

}  // namespace

ProbeLog::ProbeLog(std::size_t flows, bool has_responder)
    : outage_length_(std::max<std::size_t>(flows, kShortestOutage)),
      has_responder_(has_responder) {}

std::uint32_t ProbeLog::add(std::size_t flow, Nanos now) {
  probes_.push_back({flow, now});
  return first_ + static_cast<std::uint32_t>(probes_.size()) - 1;
}

void ProbeLog::answer(const Echo& echo, Nanos now) {
  const std::size_t index = echo.sequence - first_;
  if (index >= probes_.size() || probes_[index].answered_at) return;
  probes_[index].answered_at = now;
  for (std::size_t back = 1; back < echo.known && back <= index; ++back) {
    std::optional<bool>& arrived = probes_[index - back].arrived;
    arrived = arrived.value_or(false) || (echo.seen >> back & 1) != 0;
  }
}

std::vector<MeshOutcome> ProbeLog::settle(Nanos now) {
  std::vector<MeshOutcome> outcomes;
  while (!probes_.empty()) {
    const auto answered = std::ranges::find_if(
        probes_, [](const Sent& sent) { return sent.answered_at.has_value(); });
    const auto silent = static_cast<std::size_t>(answered - probes_.begin());
    if (answered == probes_.end()) {
      if (silent < outage_length_ || now < probes_[outage_length_ - 1].sent_at + kPatience) break;
      is_up_ = false;
      drop_first(1);
      continue;
    }
    if (silent > 0 && now < *answered->answered_at + kPatience) break;
    for (auto lost = probes_.begin(); is_up_ == true && silent < outage_length_ && lost != answered;
         ++lost) {
      using enum LossDirection;
      // A responder that has just started cannot say whether earlier probes arrived, so they get no
      // outcome.
      if (has_responder_ && !lost->arrived) continue;
      outcomes.push_back({lost->flow, !has_responder_  ? unknown
                                      : *lost->arrived ? back
                                                       : outbound});
    }
    outcomes.push_back({answered->flow, {}, *answered->answered_at - answered->sent_at});
    is_up_ = true;
    drop_first(silent + 1);
  }
  return outcomes;
}

void ProbeLog::drop_first(std::size_t count) {
  probes_.erase(probes_.begin(), probes_.begin() + static_cast<std::ptrdiff_t>(count));
  first_ += static_cast<std::uint32_t>(count);
}

}  // namespace whystall
