#include "collect/sched/job_shares.h"

#include <atomic>
#include <limits>

#include "base/maps.h"
#include "base/numbers.h"

namespace whystall {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

// What a job has not spent is kept for up to this many ticks, since those can be late.
constexpr double kTicksOfCredit = 1.25;
// The rest of its credit is kept for its trainers and its processes' first threads.
constexpr double kCreditForAny = 0.75;

// A process costs far more to follow than a thread, so the threads that lead one count as more.
constexpr __u32 kWeightOfAProcess = 2;

constexpr __u32 weight_of(std::size_t worth) {
  return worth == WS_WORTH_MAIN ? kWeightOfAProcess : 1;
}

// A thread can be born between two passes of the iterator to one that the first has met.
constexpr int kTicksUntilFree = 3;
// The last slots go only to users who have none.
constexpr std::size_t kSlotsForFurtherJobs = WS_SHARE_SLOTS / 2;

// The kernel's programs use the table meanwhile.
template <typename Number>
std::atomic_ref<Number> live(Number& field) {
  return std::atomic_ref(field);
}

}  // namespace

Capacity Capacity::for_cpus(std::size_t cpus) {
  const auto count = static_cast<double>(cpus);
  Capacity capacity{.threads = 2048 + 16 * count};
  capacity.each_second[WS_RESOURCE_RECORDS] = 8000 + 100 * count;
  capacity.each_second[WS_RESOURCE_FRAMES] = 160'000 + 1000 * count;
  capacity.each_second[WS_RESOURCE_BIRTHS] = 512 + 16 * count;
  capacity.ring_bytes = cpus <= 16 ? 1U << 20 : cpus <= 128 ? 2U << 20 : 4U << 20;
  return capacity;
}

// A job that finds no slot shares one, with its user's other jobs if there are any.
JobShares::Slot JobShares::slot_of(const Claimant& claimant) {
  auto found = slots_.lower_bound(claimant);
  if (found == slots_.end() || found->first != claimant) {
    found = slots_.lower_bound({claimant.user});
    const bool has_one = found != slots_.end() && found->first.user == claimant.user;
    if (slots_.size() < (has_one ? kSlotsForFurtherJobs : table_.size())) {
      Slot slot = 0;
      while (accounts_.contains(slot)) ++slot;
      table_[slot] = {};
      accounts_[slot] = {claimant};
      found = slots_.emplace(claimant, slot).first;
    } else if (!has_one) {
      found = slots_.begin();
    }
  }
  accounts_.at(found->second).unused_ticks = 0;
  return found->second;
}

bool JobShares::begin_pass() {
  if (std::ranges::any_of(accounts_, [](const auto& entry) { return entry.second.is_new; })) {
    set_rooms();
    set_allowances(0);
  }
  bool has_strays = false;
  for (const auto& [slot, account] : accounts_) {
    ws_share& share = table_[slot];
    has_strays |= account.thinning.threads > 0 || account.thinning.has_lost_work ||
                  live(share.allowances[WS_RESOURCE_BIRTHS].was_refused) != 0;
    std::ranges::fill(share.threads, 0);
  }
  return has_strays;
}

// Returns how many events were dropped.
std::uint64_t JobShares::read_use(Slot slot, Account& account, double seconds) {
  ws_share& share = table_[slot];
  std::array<bool, WS_RESOURCES> was_refused{};
  for (std::size_t i = 0; i < WS_RESOURCES; ++i) {
    const std::uint64_t spent = live(share.allowances[i].spent);
    was_refused[i] = live(share.allowances[i].was_refused).exchange(0) != 0;
    const double rate = ratio(spent - std::exchange(account.spent[i], spent), seconds);
    account.demands[i] = rate;
    if (was_refused[i]) account.demands[i] = kEndless;
  }
  const std::uint64_t total = live(share.dropped);
  const std::uint64_t dropped = total - std::exchange(account.dropped, total);
  account.thinning = {.has_lost_work = dropped > 0,
                      .order = was_refused[WS_RESOURCE_RECORDS],
                      .stacks = was_refused[WS_RESOURCE_FRAMES]};
  account.threads = 0;
  for (std::size_t worth = 0; worth < WS_WORTHS; ++worth) {
    const __u32 left_out = share.threads[worth] - std::min(share.threads[worth], share.room[worth]);
    account.thinning.threads += left_out;
    account.threads += left_out * weight_of(worth);
    account.thinning.has_lost_work |= left_out > 0 && worth != WS_WORTH_IDLE;
  }
  ++account.unused_ticks;
  return dropped;
}

void JobShares::free_unused() {
  std::erase_if(accounts_, [&](const auto& entry) {
    return entry.second.unused_ticks >= kTicksUntilFree && slots_.erase(entry.second.claimant) > 0;
  });
}

template <typename Demand>
std::map<JobShares::Slot, double> JobShares::limits_of(double capacity, Demand demand) const {
  std::map<Claimant, double> demands;
  std::map<Claimant, double> endless;
  for (const auto& [slot, account] : accounts_) {
    if (account.unused_ticks > 0) continue;
    demands[account.claimant] = demand(account);
    endless[account.claimant] = kEndless;
  }
  const auto even = divide_fairly(capacity, endless);
  std::map<Slot, double> limits;
  for (const auto& [claimant, part] : divide_fairly(capacity, demands))
    limits[slots_.at(claimant)] = std::max(part, even.at(claimant));
  return limits;
}

void JobShares::set_rooms() {
  const auto threads_of = [](const Account& account) { return account.threads; };
  for (const auto& [slot, limit] : limits_of(capacity_.threads, threads_of)) {
    ws_share& share = table_[slot];
    const bool is_over = accounts_.at(slot).threads > limit;
    auto left = static_cast<__u32>(std::max(limit, double{kWeightOfAProcess}));
    for (std::size_t worth = 0; worth < WS_WORTHS; ++worth) {
      share.room[worth] = left / weight_of(worth);
      if (is_over) left -= std::min(left, share.threads[worth] * weight_of(worth));
    }
  }
}

void JobShares::set_allowances(double seconds) {
  for (std::size_t i = 0; i < WS_RESOURCES; ++i) {
    const auto demand_of = [i](const Account& account) { return account.demands[i]; };
    for (const auto& [slot, rate] : limits_of(capacity_.each_second[i], demand_of)) {
      const Account& account = accounts_.at(slot);
      if (seconds == 0 && !account.is_new) continue;
      ws_allowance& allowance = table_[slot].allowances[i];
      const __u64 spent = live(allowance.spent);
      const auto left = static_cast<double>(std::max(allowance.limit_for_main, spent) - spent);
      const double most =
          rate * kTicksOfCredit * std::clamp(seconds, 1.0, to_seconds(kLongestTick));
      const double credit = account.is_new ? most : std::min(left + rate * seconds, most);
      live(allowance.limit) = spent + static_cast<__u64>(credit * kCreditForAny);
      live(allowance.limit_for_main) = spent + static_cast<__u64>(credit);
    }
  }
  for (auto& [slot, account] : accounts_) account.is_new = false;
}

std::map<Pid, JobShares::Slot> JobShares::settle(const std::map<Pid, Claimant>& claimants,
                                                 Frame& frame) {
  const double seconds = to_seconds(frame.time - std::exchange(settled_at_, frame.time));
  std::uint64_t dropped = 0;
  for (auto& [slot, account] : accounts_) dropped += read_use(slot, account, seconds);
  if (dropped > 0) frame.node.lost_over_shares = dropped;

  std::map<Pid, Slot> wanted;
  for (const auto& [pid, claimant] : claimants) wanted[pid] = slot_of(claimant);
  std::map<Pid, Slot> moves;
  auto& thinned = frame.node.thinned;
  for (const ThreadSample& thread : frame.threads) {
    Account* account = find_in(accounts_, thread.share);
    if (!account) continue;
    const Thinning& thinning = account->thinning;
    if (thinning.threads > 0 || thinning.has_lost_work || thinning.order || thinning.stacks)
      (thinned ? *thinned : thinned.emplace())[thread.pid] = thinning;
    if (thread.exited != 0) continue;
    const Slot* right = find_in(wanted, thread.pid);
    if (right && *right != thread.share) moves[thread.pid] = *right;
    Account& next = right ? accounts_.at(*right) : *account;
    next.threads += thread.tid == thread.pid ? kWeightOfAProcess : 1;
    // A move waits for the next pass, and until then the thread draws on the slot that it is in.
    next.unused_ticks = account->unused_ticks = 0;
  }
  free_unused();
  set_rooms();
  set_allowances(seconds);
  return moves;
}

}  // namespace whystall
