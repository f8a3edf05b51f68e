#include "stall/view/perfetto.h"

#include <fmt/format.h>

#include "view/json_values.h"

namespace whystall {
namespace {

constexpr Tid kAboveAnyThread = Tid{1} << 30;

std::string json_string(const std::string& text) { return Json(printable(text)).dump(); }

std::string microseconds(Nanos time) { return fmt::format("{}.{:03}", time / 1000, time % 1000); }

std::string name_events(const ThreadTrack& track, Tid tid) {
  constexpr std::array kRoles{"trainer", "trainer's copies", "code behind the loss", "worker",
                              "relay"};
  const auto role = static_cast<std::size_t>(track.role);
  const auto event = [&](std::string_view kind, std::string_view key, const std::string& value) {
    return fmt::format(
        ",\n"
        R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"{}":{}}}}})",
        kind, track.rank_pid, tid, key, value);
  };
  std::string events = event("thread_name", "name", json_string(kRoles.at(role))) +
                       event("thread_sort_index", "sort_index", std::to_string(role));
  if (track.role != ThreadTrack::Role::trainer) return events;
  const std::string rank = track.rank ? fmt::format(" rank {}", *track.rank) : "";
  return events + event("process_name", "name", json_string(track.job + rank));
}

}  // namespace

std::string PerfettoTrace::time_of(Nanos time) const { return microseconds(time - *origin_); }

std::string PerfettoTrace::node_events(const Moment& moment) const {
  const std::string start = time_of(moment.span.start);
  std::string events;
  const auto add_counter = [&](const std::string& name, const Portion& portion) {
    if (portion.whole <= 0) return;
    events += fmt::format(
        ",\n"
        R"({{"ph":"C","name":{},"pid":0,"ts":{},"args":{{"value":{:.3f}}}}})",
        json_string(name), start, portion.value());
  };
  for (const auto& [index, busy] : moment.gpu_busy) add_counter(gpu_name(index) + " busy", busy);
  for (const auto& [port, bytes] : moment.rdma_bytes) add_counter(port.name() + " bytes/s", bytes);
  for (const auto& [text, is_finding] : moment.events) {
    events += fmt::format(
        ",\n"
        R"({{"ph":"i","s":"p","name":{},"pid":0,"tid":0,"ts":{}}})",
        json_string(text), start);
  }
  return events;
}

std::string PerfettoTrace::events_of(const Moment& moment, const std::vector<ThreadTrack>& tracks) {
  origin_ = origin_.value_or(moment.span.start);
  std::string events = node_events(moment);
  const auto known = std::exchange(named_, {});
  for (const ThreadTrack& track : tracks) {
    const Tid tid = track.tid | (track.role == ThreadTrack::Role::copies ? kAboveAnyThread
                                 : track.role == ThreadTrack::Role::code ? kAboveAnyThread / 2
                                                                         : 0);
    named_.emplace(track.rank_pid, tid);
    if (!known.contains({track.rank_pid, tid})) events += name_events(track, tid);
    for (const TrackPiece& piece : track.pieces) {
      events += fmt::format(
          ",\n"
          R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{},"dur":{})",
          json_string(piece.name), track.rank_pid, tid, time_of(piece.span.start),
          microseconds(piece.span.length()));
      if (!piece.meanwhile.empty())
        events += fmt::format(R"(,"args":{{"meanwhile":"{}"}})", piece.meanwhile);
      events += "}";
    }
  }
  return events;
}

}  // namespace whystall
