#include "daemon/control/searches.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <condition_variable>

#include "base/allowance.h"
#include "base/descriptor.h"

namespace whystall {
namespace {

// Enough to read tens of thousands of processes.
constexpr Nanos kLongestSearch = 3 * kSecond;
// Leaves time for another's search first, and ends before the client takes the agent for hung.
constexpr Nanos kTimeToFind = 7 * kSecond;
// So one user's searches take a fifth of a core at most, after a burst of two seconds.
constexpr Nanos kRestPerSearching = 5;
constexpr Nanos kSavedForSearches = kRestPerSearching * 2 * kSecond;

Failure search_is_overdue() {
  return fail(ErrorKind::failed, "the agent could not find the selected processes in time",
              "select less, try again, or pass --no-agent");
}

}  // namespace

struct Searches::Desk {
  struct Search {
    uid_t user = 0;
    Selector selector;
    std::optional<std::set<Pid>> among;
    Nanos due = 0;
    bool is_first = true;
  };
  using Entry = std::pair<ClientId, std::shared_ptr<Search>>;

  explicit Desk(const Settings& settings)
      : directories(settings.directories),
        cgroups(CgroupLayout::detect(directories)),
        invocations(directories, settings.job_key_variable) {}

  Allowance& allowance_of(uid_t user) {
    return allowances.try_emplace(user, kSavedForSearches).first->second;
  }

  // Empty once the agent stops.
  std::optional<Entry> await_turn(std::unique_lock<std::mutex>& lock) {
    while (!is_stopping) {
      const Nanos now = monotonic_now();
      std::erase_if(allowances, [&](const auto& entry) { return entry.second.is_full(now); });
      std::optional<Entry> chosen;
      std::tuple<Nanos, bool, Nanos> best{kAllTime.end, true, 0};
      Nanos wake_at = now + kSavedForSearches;
      for (const auto& [id, search] : searches) {
        const Nanos allowed = allowance_of(search->user).next_use();
        const std::tuple claim(allowed, !search->is_first, search->due);
        const Nanos start = std::max(allowed, search->due);
        wake_at = std::min(wake_at, start);
        if (start > now || claim >= best) continue;
        best = claim;
        chosen.emplace(id, search);
      }
      if (chosen) return chosen;
      changed.wait_for(lock, std::chrono::nanoseconds(wake_at - now));
    }
    return std::nullopt;
  }

  Result<Found> carry_out(const Search& search, Nanos deadline) {
    Found found = search.selector.search(invocations, deadline);
    // What a later search has found in its time is worth having, even if that is not all.
    if (!search.is_first) return found;
    if (monotonic_now() >= deadline) return search_is_overdue();
    if (!search.among && !found.all_matched) return Failure(found.all_matched.error());
    if (search.among)
      found.processes = search.selector.descendants_among(*search.among, found.processes);
    return found;
  }

  void run() {
    std::unique_lock lock(mutex);
    while (const auto turn = await_turn(lock)) {
      const auto& [id, search] = *turn;
      lock.unlock();
      const Nanos start = monotonic_now();
      auto outcome = carry_out(*search, start + kLongestSearch);
      const Nanos end = monotonic_now();
      lock.lock();
      allowance_of(search->user).spend(kRestPerSearching * (end - start), end);
      // The client may have gone meanwhile, and another may have its number.
      if (!searches.contains(id) || searches.at(id) != search) continue;
      if (outcome) search->selector.settle_on(outcome->jobs);
      search->due = end + search->selector.search_interval();
      if (!outcome || search->among || search->selector.selects_nothing()) searches.erase(id);
      if (const auto [kept, is_new] = outcomes.emplace(id, outcome); !is_new)
        kept->second->processes.merge(outcome->processes);
      if (std::exchange(search->is_first, false)) ::eventfd_write(bell.get(), 1);
    }
  }

  const HostDirectories directories;
  const CgroupLayout cgroups;
  const Descriptor bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  InvocationReader invocations;  // one for all searches, since it bounds the helpers that hang

  std::mutex mutex;  // for all that follows
  std::condition_variable changed;
  std::map<ClientId, std::shared_ptr<Search>> searches;
  std::map<uid_t, Allowance> allowances;
  Outcomes outcomes;
  bool is_stopping = false;
};

Result<Searches> Searches::start(const Settings& settings) {
  auto desk = std::make_shared<Desk>(settings);
  if (!desk->bell) return fail_errno("start searching for clients", errno);
  return Searches(std::move(desk));
}

Searches::Searches(std::shared_ptr<Desk> desk)
    : desk_(std::move(desk)), thread_([shared = desk_] { shared->run(); }) {}

Searches::~Searches() {
  if (!desk_) return;
  const std::scoped_lock lock(desk_->mutex);
  desk_->is_stopping = true;
  desk_->changed.notify_all();
}

void Searches::add(ClientId id, Order order) {
  Selector selector(std::move(order.selection), desk_->directories, desk_->cgroups);
  if (order.owner) selector.confine_to(std::move(*order.owner), std::move(order.owners_watched));
  const std::scoped_lock lock(desk_->mutex);
  desk_->searches[id] = std::make_shared<Desk::Search>(
      Desk::Search{order.user, std::move(selector), std::move(order.among), monotonic_now()});
  desk_->changed.notify_all();
}

void Searches::remove(ClientId id) {
  const std::scoped_lock lock(desk_->mutex);
  desk_->searches.erase(id);
  desk_->outcomes.erase(id);
}

int Searches::descriptor() const { return desk_->bell.get(); }

Searches::Outcomes Searches::take(Nanos now) {
  eventfd_t unused = 0;
  ::eventfd_read(descriptor(), &unused);
  const std::scoped_lock lock(desk_->mutex);
  std::erase_if(desk_->searches, [&](const auto& entry) {
    const bool is_overdue = entry.second->is_first && now - entry.second->due > kTimeToFind;
    if (is_overdue) desk_->outcomes.emplace(entry.first, search_is_overdue());
    return is_overdue;
  });
  return std::exchange(desk_->outcomes, {});
}

}  // namespace whystall
