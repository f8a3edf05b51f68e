#include "host/port_counters.h"

#include <algorithm>

#include "base/files.h"
#include "base/maps.h"

namespace whystall {
namespace {

constexpr std::size_t kMostCountersPerPort = 256;

// Each file of counters/ is one command. The first read in hw_counters/ renews the whole folder for
// 10 ms, which takes mlx5 three. It takes five on EFA, which has no counters/.
constexpr int kCommandsToRefresh = 3;
constexpr int kCommandsToRefreshEfa = 5;

// If this many files fail and none answers, it is their query that fails, and the rest are spared.
constexpr int kFailuresOfAQuery = 3;

bool counts_packets(std::string_view name) { return name.ends_with("_pkts"); }

bool counts_traffic(std::string_view name) {
  return name.ends_with("_data") || name.ends_with("_packets");
}

// InfiniBand's own counters are narrow, and stop at their maximum.
int bits_of(std::string_view name) {
  if (counts_traffic(name) || name == "port_xmit_wait") return 32;
  if (name == "local_link_integrity_errors" || name == "excessive_buffer_overrun_errors") return 4;
  if (name.starts_with("link_") || name.ends_with("_constraint_errors")) return 8;
  return 16;
}

std::optional<std::size_t> direction_counted_by(std::string_view name) {
  if (name == "port_xmit_data" || name == "tx_bytes") return 0;
  if (name == "port_rcv_data" || name == "rx_bytes") return 1;
  return std::nullopt;
}

// Leaves the counts shared unless they differ.
void set_total(Counts& counts, std::string_view name, std::optional<std::uint64_t> total) {
  const Count* known = find_in(counts.named, name);
  if (!total && known) counts.named.erase(std::string(name));
  if (total && (!known || known->total != *total)) counts.named[std::string(name)].total = *total;
}

}  // namespace

bool PortCounters::Entry::is_in(const CounterRound& round) const {
  // A counter that is stuck is only watched for its reset.
  const bool is_wanted = file.is_saturated() && is_fast() ? round.errors
                         : group == Group::bytes          ? true
                         : group == Group::fast_signs     ? round.fast_signs || round.errors
                         : group == Group::errors         ? round.errors
                                                          : round.rest;
  return file.retries.is_due(is_wanted, round.time);
}

PortCounters::Entry PortCounters::entry_for(const std::string& folder, const std::string& name,
                                            bool has_credits) const {
  const bool is_cached = folder == "hw_counters";
  const auto direction = direction_counted_by(name);
  const RdmaSign* sign = sign_of(name);
  if (sign && sign->weight == RdmaSign::Weight::waited && !has_credits) sign = nullptr;
  // Signs are judged for each packet, and these come with them free.
  const bool is_of_packets = is_cached && counts_packets(name);
  // The standard data counters are in words of four bytes, whatever the width of the link.
  CounterFile file(directory_ + "/" + folder + "/" + name, is_cached ? 64 : bits_of(name),
                   !is_cached && direction ? 4 : 1);
  return {.name = name,
          .query = is_cached              ? Query::cached
                   : counts_traffic(name) ? Query::extended
                                          : Query::standard,
          .group = direction               ? Group::bytes
                   : sign && sign->is_fast ? Group::fast_signs
                   : sign || is_of_packets ? Group::errors
                                           : Group::rest,
          .direction = direction,
          .sign = sign,
          .file = std::move(file)};
}

void PortCounters::find_files(bool has_credits) {
  std::vector<Entry> before = std::exchange(entries_, {});
  for (const std::string folder : {"counters", "hw_counters"}) {
    for (const DirectoryEntry& listed : list_directory(directory_ + "/" + folder)) {
      Entry entry = entry_for(folder, listed.name, has_credits);
      const auto is_same = [&](const Entry& other) {
        return other.name == entry.name || (entry.direction && other.direction == entry.direction);
      };
      // lifespan is a setting: how long the others are cached for.
      if (listed.name == "lifespan" || std::ranges::any_of(entries_, is_same)) continue;
      if (entries_.size() >= kMostCountersPerPort && !entry.is_fast()) continue;
      entry.inode = listed.inode;
      const auto known = std::ranges::find(before, entry.name, &Entry::name);
      if (known != before.end() && known->query == entry.query) {
        entry.file = std::move(known->file);
        if (known->inode != entry.inode) entry.file.retries = {};  // the device was made anew
      }
      entries_.push_back(std::move(entry));
    }
  }
  // With no bytes to go by, packets are its traffic, and any counter can show that it is busy.
  if (std::ranges::none_of(entries_, [](const Entry& one) { return one.direction.has_value(); })) {
    for (Entry& entry : entries_)
      entry.group =
          counts_packets(entry.name) ? Group::bytes : std::min(entry.group, Group::errors);
  }
  for (const Entry& entry : before) {
    if (std::ranges::count(entries_, entry.name, &Entry::name) == 0) show(entry, /*is_gone=*/true);
  }
  for (const Entry& entry : entries_) show(entry);
  // Bytes come first, since their time counts most. The cached files must follow each other.
  std::ranges::stable_sort(entries_, {}, [](const Entry& entry) {
    return std::pair(entry.query == Query::cached, entry.group);
  });
}

void PortCounters::forget_failures() {
  for (Entry& entry : entries_) {
    if (!entry.file.retries.has_given_up()) continue;
    entry.file.retries = {};
    show(entry);
  }
}

int PortCounters::commands_for(const CounterRound& round) const {
  int uncached = 0;
  int refreshes = 0;
  for (const Entry& entry : entries_) {
    if (!entry.is_in(round)) continue;
    if (entry.query != Query::cached) {
      ++uncached;
    } else if (refreshes == 0 || entry.file.retries.is_failing()) {
      ++refreshes;  // one that fails is not cached
    }
  }
  const bool is_efa = !entries_.empty() && entries_.front().query == Query::cached;
  return uncached + std::min(refreshes, kFailuresOfAQuery) *
                        (is_efa ? kCommandsToRefreshEfa : kCommandsToRefresh);
}

bool PortCounters::read(const CounterRound& round, RdmaSample& sample) {
  struct Outcomes {
    int failed = 0;
    int answered = 0;
  };
  std::array<Outcomes, 3> queries;
  bool any_rose = false;
  for (Entry& entry : entries_) {
    if (!entry.is_in(round)) continue;
    Outcomes& query = queries[static_cast<std::size_t>(entry.query)];
    if (query.failed >= kFailuresOfAQuery && query.answered == 0) {
      entry.file.retries.note(false, round.time);
      show(entry);
      continue;
    }
    const auto rise = entry.file.read(round.time);
    if (rise != 0U || entry.file.is_saturated()) show(entry);
    ++(entry.file.retries.is_failing() ? query.failed : query.answered);
    // Opening costs more than reading, but only the signs are known to be few.
    if (!entry.direction && !entry.sign) entry.file.close();
    if (!rise) continue;
    any_rose |= *rise > 0;
    if (entry.direction) sample.bytes[*entry.direction] = *rise;
    if (entry.group == Group::fast_signs) sample.count(*entry.sign, *rise);
  }
  return any_rose;
}

void PortCounters::show(const Entry& entry, bool is_gone) {
  if (entry.file.is_saturated() && !is_gone) {
    totals_.saturated.insert(entry.name);
  } else {
    totals_.saturated.erase(entry.name);
  }
  const auto total = is_gone ? std::nullopt : entry.file.total();
  if (entry.direction) return set_total(totals_.bytes, kDirections[*entry.direction], total);
  set_total(totals_.events, entry.name, total);
  set_total(totals_.fast_events, entry.name, entry.is_fast() ? total : std::nullopt);
}

void PortCounters::set_own_count(std::string_view name, std::optional<std::uint64_t> total) {
  set_total(totals_.events, name, total);
}

bool PortCounters::has_failures() const {
  return std::ranges::any_of(entries_,
                             [](const Entry& entry) { return entry.file.retries.is_failing(); });
}

std::uint32_t PortCounters::given_up() const {
  return static_cast<std::uint32_t>(std::ranges::count_if(
      entries_, [](const Entry& entry) { return entry.file.retries.has_given_up(); }));
}

}  // namespace whystall
