#include "stall/stand_ins.h"

#include <cmath>

#include "base/maps.h"

namespace whystall {
namespace {

// Of its planned length. A shorter tick was cut by a command, or by trouble on the fabric.
constexpr double kWholeTick = 0.75;
// Of that length too. A watched tick may hold no whole step that is longer.
constexpr double kLongestCountedStep = 0.45;

double planned_seconds(const Period& tick) {
  return to_seconds(tick.node.shedding.value_or(Shedding{}).tick);
}

template <typename... Counts>
void scale_counts(double factor, Counts&... counts) {
  ((counts = static_cast<Counts>(std::llround(static_cast<double>(counts) * factor))), ...);
}

void scale(Histogram& latencies, double factor) {
  std::uint64_t seen = 0;
  std::uint64_t given = 0;
  for (auto& [bucket, count] : latencies.buckets) {
    std::uint64_t until_here = seen += count;
    scale_counts(factor, until_here);
    count = until_here - std::exchange(given, until_here);
  }
  std::erase_if(latencies.buckets, [](const auto& entry) { return entry.second == 0; });
  scale_counts(factor, latencies.sum);
}

// At high rates only a sample of the requests is timed, but all are counted.
void spread_over_all_requests(DiskCounters& disk) {
  for (BlockOpCounters& op : disk.ops) {
    const std::uint64_t timed = op.device.count();
    if (timed == op.requests || timed == 0) continue;
    for (Histogram* latencies : {&op.queue, &op.device})
      scale(*latencies, ratio(op.requests, timed));
  }
}

double bytes_moved(const DiskCounters& disk) {
  return static_cast<double>(disk.ops[kBlockRead].bytes + disk.ops[kBlockWrite].bytes);
}

// Replaces all that takes the hooks on its packets.
void take_waits(const PeerCounters& known, double factor, PeerCounters& peer) {
  const PeerCounters counted = std::exchange(peer, known);
  for (Nanos& waited : peer.waited) scale_counts(factor, waited);
  scale_counts(factor, peer.gaps, peer.pauses, peer.lulls);
  for (auto* count : {&peer.long_replies, &peer.repeats, &peer.overlapping}) {
    if (*count) scale_counts(factor, **count);
  }
  for (Histogram* latencies : {&peer.round_trip, &peer.first_byte}) scale(*latencies, factor);
  peer.bytes_received = counted.bytes_received;
  peer.bytes_sent = counted.bytes_sent;
  peer.segments = counted.segments;
  peer.retransmits = counted.retransmits;
  peer.connect = counted.connect;
  peer.silence = counted.silence;
  peer.unfinished = counted.unfinished;
}

// The step that a rest cuts into is lost, so the others only give the pace. Counting its multiples
// on the clock leaves no fraction of a step out.
void count_steps_by_pace(Period& tick) {
  for (auto& [id, job] : tick.jobs) {
    for (auto& [pid, rank] : job.ranks) {
      std::optional<StepTimes>& steps = rank.ledger.steps;
      const double pace = steps ? ratio(steps->seconds, steps->count) : 0;
      if (pace <= 0 || pace > kLongestCountedStep * planned_seconds(tick)) steps.reset();
      if (!steps) continue;
      const double end = to_seconds(tick.span.end);
      const double count = std::floor(end / pace) - std::floor((end - rank.ledger.observed) / pace);
      steps->count = static_cast<std::uint64_t>(count);
      steps->seconds = count * pace;
    }
  }
}

bool runs_through(const Job& job, Span tick, const TaskTable& tasks) {
  return std::ranges::any_of(job.ranks, [&](const Rank& rank) {
    const Nanos exited = tasks.threads.at(rank.trainer).latest.exited;
    return exited == 0 || exited > tick.start + tick.length() / 2;
  });
}

}  // namespace

void StandIns::Watched::add(const Period& tick, Period part) {
  part.seconds = tick.seconds;
  parts_.push_back(std::move(part));
  const double whole = kWholeTick * planned_seconds(tick);
  auto first = std::prev(parts_.end());
  for (double seconds = first->seconds; seconds < whole && first != parts_.begin();)
    seconds += (--first)->seconds;
  parts_.erase(parts_.begin(), first);
  sum_ = {};
  for (const Period& one : parts_) sum_.append(one);
}

void StandIns::fill_disks(Period& tick) const {
  const Period& watched = node_[Detail::disks].sum();
  NodeCounters& node = tick.node;
  for (auto& [id, disk] : node.disks) {
    const DiskCounters* known = find_in(watched.node.disks, id);
    for (std::size_t op = 0; known && op < disk.ops.size(); ++op) {
      disk.ops[op].queue = known->ops[op].queue;
      disk.ops[op].device = known->ops[op].device;
    }
  }
  for (const auto users : {&NodeCounters::io_owners, &NodeCounters::io_submitters}) {
    std::erase_if(node.*users = watched.node.*users, [&](const auto& entry) {
      const DiskCounters* disk = find_in(node.disks, entry.first.disk);
      return !disk || !disk->has_requests();
    });
    for (auto& [key, use] : node.*users) {
      const double before = bytes_moved(value_in(watched.node.disks, key.disk));
      scale_counts(ratio(bytes_moved(node.disks.at(key.disk)), before), use.requests, use.bytes);
    }
  }
}

// A peer with no traffic has only its waits in progress, and those are known.
void StandIns::fill_peers(Period& tick) const {
  const Period& watched = node_[Detail::connections].sum();
  const double factor = ratio(tick.seconds, watched.seconds);
  std::set<PeerId> filled;
  for (auto& [id, peer] : tick.node.remote.peers) {
    const PeerCounters* known = find_in(watched.node.remote.peers, id);
    if (!known) continue;
    if (tick.node.rested(Detail::stages)) peer.held_receiving = known->held_receiving;
    if (tick.node.rested(Detail::bursts)) peer.held_sending = known->held_sending;
    if (!tick.node.rested(Detail::connections) || peer.bytes_received + peer.bytes_sent == 0)
      continue;
    take_waits(*known, factor, peer);
    filled.insert(id);
  }
  for (const auto& [key, waited] : watched.node.remote.flows) {
    if (filled.contains(key.peer)) scale_counts(factor, tick.node.remote.flows[key] = waited);
  }
}

void StandIns::fill_node(Period& tick) {
  NodeCounters& node = tick.node;
  if (node.rested(Detail::disks)) fill_disks(tick);
  for (auto& [id, disk] : node.disks) spread_over_all_requests(disk);
  if (!node.shedding) {
    node_ = {};
    return;
  }
  fill_peers(tick);
  if (node.rested(Detail::scheduler)) {
    const Period& watched = node_[Detail::scheduler].sum();
    node.file_waits = watched.node.file_waits;
    for (auto& [key, waits] : node.file_waits) scale(waits, ratio(tick.seconds, watched.seconds));
  }

  const auto keep = [&](Detail detail, NodeCounters part) {
    if (!node.rested(detail)) node_[detail].add(tick, {.node = std::move(part)});
  };
  keep(Detail::disks,
       {.disks = node.disks, .io_owners = node.io_owners, .io_submitters = node.io_submitters});
  keep(Detail::connections, {.remote = {.peers = node.remote.peers, .flows = node.remote.flows}});
  keep(Detail::scheduler, {.file_waits = node.file_waits});
}

std::optional<Period> StandIns::fill_jobs(Period tick, const Tracker& tracker) {
  const bool rested = tick.node.rested(Detail::scheduler);
  const Period& watched = jobs_.sum();
  if (!tick.node.shedding) {
    jobs_ = {};
  } else if (!rested) {
    jobs_.add(tick, {.jobs = tick.jobs});
  }
  long copies = 0;
  if (rested && watched.seconds > 0) {
    seconds_owed_ += tick.seconds;
    copies = std::max(std::lround(seconds_owed_ / watched.seconds), 0L);
    seconds_owed_ -= static_cast<double>(copies) * watched.seconds;
  }
  for (const Job& job : tracker.jobs()) {
    const JobPeriod* known = copies > 0 ? find_in(watched.jobs, job.identity.id) : nullptr;
    if (!known || known->user != job.user || !runs_through(job, tick.span, tracker.tasks()))
      continue;
    for (long i = 0; i < copies; ++i) tick.jobs[job.identity.id].append(*known);
  }
  if (std::exchange(follows_rest_, rested) || rested) count_steps_by_pace(tick);

  if (held_) {
    held_->append(tick);
    held_->tracks = std::move(tick.tracks);
    tick = std::move(*held_);
    held_.reset();
  }
  if (!rested || copies > 0 || watched.seconds <= 0) return tick;
  held_ = std::move(tick);
  return std::nullopt;
}

}  // namespace whystall
