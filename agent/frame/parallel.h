// What the clients of parallel filesystems count about their servers. They are read only while a
// job waits on them, so these are amounts since the last reading, and no running totals.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/fields.h"
#include "base/numbers.h"
#include "base/time.h"

namespace whystall {

struct TimedCalls {
  std::uint64_t count = 0;
  Nanos time = 0;

  double mean() const { return ratio(to_seconds(time), count); }
};
FIELDS(TimedCalls, 2, Counter<&T::count>, Counter<&T::time>)

struct LustreTransfers {
  TimedCalls calls;
  std::uint64_t bytes = 0;
};
FIELDS(LustreTransfers, 2, Counter<&T::calls>, Counter<&T::bytes>)

// An OST or an MDT. A call's time runs from its sending to its reply.
struct LustreTarget {
  std::string server;  // its network identifier, such as 10.0.0.1@o2ib
  bool holds_metadata = false;
  LustreTransfers reads;
  LustreTransfers writes;           // with syncs and truncations
  TimedCalls other;                 // locks, attributes and all of an MDT's work on names
  TimedCalls reads_since_mounting;  // or `other`, for an MDT
  std::uint64_t limit = 0;          // on calls in flight; 0 if it is not known
  std::uint64_t sent_at_limit = 0;  // the reads and writes that took the last free place
  std::uint64_t queued_pages = 0;   // that waited for a place to be read
  std::uint64_t timeouts = 0;
  bool was_evicted = false;
  Nanos unanswered = 0;  // the time in which calls were in flight, and no reply had come for long
  std::uint64_t unanswered_calls = 0;
  std::optional<std::string> outage;  // the state of the connection, if it was out of service
  std::uint64_t stands_for = 1;       // more, in the entry that sums up the least used
  std::optional<std::uint64_t> servers_limit;  // the highest `limit` that an MDT allows

  Nanos time() const { return reads.calls.time + writes.calls.time + other.time; }
};
FIELDS(LustreTarget, 16, Label<&T::server>, Label<&T::holds_metadata>, Counter<&T::reads>,
       Counter<&T::writes>, Counter<&T::other>, Gauge<&T::reads_since_mounting>, Label<&T::limit>,
       Counter<&T::sent_at_limit>, Highest<&T::queued_pages>, Counter<&T::timeouts>,
       Highest<&T::was_evicted>, Counter<&T::unanswered>, Highest<&T::unanswered_calls>,
       Label<&T::outage>, Highest<&T::stands_for>, Label<&T::servers_limit>)

// Segments with data, on the TCP connections to one address.
struct TcpSegments {
  std::uint64_t received = 0;
  std::uint64_t out_of_order = 0;
  std::uint64_t sent = 0;
  std::uint64_t sent_again = 0;
};
FIELDS(TcpSegments, 4, Counter<&T::received>, Counter<&T::out_of_order>, Counter<&T::sent>,
       Counter<&T::sent_again>)

// It is stored by number.
enum class LustreNetwork : std::uint8_t { unknown, tcp, slingshot, verbs, efa };

constexpr bool is_known(LustreNetwork network) { return network <= LustreNetwork::efa; }

// Of an identifier such as 10.0.0.1@o2ib1.
LustreNetwork network_of(std::string_view identifier);

// Whether its ports are among those that the rdma collector reads.
constexpr bool has_rdma_ports(LustreNetwork network) {
  return network == LustreNetwork::verbs || network == LustreNetwork::efa;
}

struct LustreClient {
  static constexpr std::string_view kTheRest{};  // the name of the sum of the least used OSTs

  std::string name;  // of the filesystem
  Nanos covered = 0;
  LustreNetwork network = LustreNetwork::unknown;
  std::map<std::string, LustreTarget, std::less<>> targets;  // those that were called
  std::map<std::string, TcpSegments> connections;            // by the server's address

  // Sums up the OSTs that had the least time in calls, since there can be thousands.
  void keep_busiest(std::size_t count);
};
FIELDS(LustreClient, 5, Label<&T::name>, Counter<&T::covered>, Label<&T::network>,
       PerTick<&T::targets>, PerTick<&T::connections>)

// Calls to one node of a GPFS cluster.
struct GpfsNode {
  TimedCalls on_network;  // the round trip, less the time in which that node executed the call
  Nanos at_best = 0;      // had each been as quick as the quickest of its second
  Nanos awaiting_channel = 0;
  bool uses_verbs = false;
};
FIELDS(GpfsNode, 4, Counter<&T::on_network>, Counter<&T::at_best>, Counter<&T::awaiting_channel>,
       Highest<&T::uses_verbs>)

// The daemon does not tell its filesystems apart, so each has the same.
struct GpfsClient {
  Nanos covered = 0;
  std::map<std::string, GpfsNode> nodes;  // by name; those that were called

  GpfsNode total() const;
};
FIELDS(GpfsClient, 2, Counter<&T::covered>, PerTick<&T::nodes>)

}  // namespace whystall
