#include "stall/stand_ins.h"

#include <cmath>

#include "base/maps.h"

namespace whystall {
namespace {

// A whole tick takes a second, give or take this.
constexpr double kTickSlack = 0.25;

void scale(Histogram& latencies, double factor) {
  std::uint64_t seen = 0;
  std::uint64_t given = 0;
  for (auto& [bucket, count] : latencies.buckets) {
    seen += count;
    const auto until_here =
        static_cast<std::uint64_t>(std::llround(static_cast<double>(seen) * factor));
    count = until_here - std::exchange(given, until_here);
  }
  std::erase_if(latencies.buckets, [](const auto& entry) { return entry.second == 0; });
  latencies.sum = std::llround(static_cast<double>(latencies.sum) * factor);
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

}  // namespace

bool completes_rest(const Period& earlier, const Period& later) {
  return earlier.node.rested(Detail::scheduler) && later.node.rested(Detail::scheduler) &&
         earlier.seconds + later.seconds < 1 + kTickSlack;
}

void StandIns::fill_disks(NodeCounters& tick) {
  for (auto& [id, disk] : tick.disks) {
    const DiskCounters* known = find_in(node_.disks, id);
    for (std::size_t op = 0; known && op < disk.ops.size(); ++op) {
      if (disk.ops[op].requests == 0) continue;
      disk.ops[op].queue = known->ops[op].queue;
      disk.ops[op].device = known->ops[op].device;
    }
  }
  const auto is_idle = [&](const auto& entry) {
    const DiskCounters* disk = find_in(tick.disks, entry.first.disk);
    return !disk || !disk->has_requests();
  };
  std::erase_if(tick.io_owners = node_.io_owners, is_idle);
  std::erase_if(tick.io_submitters = node_.io_submitters, is_idle);
}

// A peer with no traffic has only its waits in progress, and those are known.
void StandIns::fill_peers(RemoteCounters& tick) {
  std::set<PeerId> filled;
  for (auto& [id, peer] : tick.peers) {
    const PeerCounters* known = find_in(node_.remote.peers, id);
    if (!known || peer.bytes_received + peer.bytes_sent == 0) continue;
    const PeerCounters counted = std::exchange(peer, *known);
    peer.bytes_received = counted.bytes_received;
    peer.bytes_sent = counted.bytes_sent;
    peer.segments = counted.segments;
    peer.retransmits = counted.retransmits;
    peer.connect = counted.connect;
    peer.silence = counted.silence;
    peer.unfinished = counted.unfinished;
    filled.insert(id);
  }
  for (const auto& [key, waited] : node_.remote.flows) {
    if (filled.contains(key.peer)) tick.flows[key] = waited;
  }
}

void StandIns::fill_node(NodeCounters& tick) {
  if (tick.rested(Detail::disks)) fill_disks(tick);
  for (auto& [id, disk] : tick.disks) spread_over_all_requests(disk);
  if (!tick.shedding) {
    node_ = {};
    return;
  }
  if (!tick.rested(Detail::disks)) {
    node_.disks = tick.disks;
    node_.io_owners = tick.io_owners;
    node_.io_submitters = tick.io_submitters;
  }

  if (tick.rested(Detail::scheduler)) {
    tick.file_waits = node_.file_waits;
  } else {
    node_.file_waits = tick.file_waits;
  }

  if (tick.rested(Detail::connections)) return fill_peers(tick.remote);
  for (auto& [id, peer] : tick.remote.peers) {
    const PeerCounters* known = find_in(node_.remote.peers, id);
    if (known && tick.rested(Detail::stages)) peer.held_receiving = known->held_receiving;
    if (known && tick.rested(Detail::bursts)) peer.held_sending = known->held_sending;
  }
  node_.remote.peers = tick.remote.peers;
  node_.remote.flows = tick.remote.flows;
}

void StandIns::fill_jobs(Period& tick, const Tracker& tracker) {
  if (!tick.node.rested(Detail::scheduler)) {
    // The pieces of a tick that was cut in two stand in together.
    if (!tick.node.shedding || seconds_of_jobs_ + tick.seconds >= 1 + kTickSlack) {
      jobs_.clear();
      seconds_of_jobs_ = 0;
    }
    if (!tick.node.shedding) return;
    for (const auto& [id, job] : tick.jobs) jobs_[id].append(job);
    seconds_of_jobs_ += tick.seconds;
    return;
  }
  const long copies = std::max(std::lround(ratio(tick.seconds, seconds_of_jobs_)), 1L);
  for (const Job& job : tracker.jobs()) {
    const auto runs = [&](const Rank& rank) {
      const Nanos exited = tracker.tasks().threads.at(rank.trainer).latest.exited;
      return exited == 0 || exited > tick.span.start + tick.span.length() / 2;
    };
    const JobPeriod* known = find_in(jobs_, job.identity.id);
    if (!known || known->user != job.user || std::ranges::none_of(job.ranks, runs)) continue;
    for (long i = 0; i < copies; ++i) tick.jobs[job.identity.id].append(*known);
  }
}

}  // namespace whystall
