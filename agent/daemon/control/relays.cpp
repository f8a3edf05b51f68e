#include "daemon/control/relays.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <condition_variable>
#include <deque>

#include "base/allowance.h"
#include "base/descriptor.h"
#include "base/maps.h"
#include "store/refilter.h"

namespace whystall {
namespace {

// So one user takes a fifth of a core at most, after a burst of three seconds, and all together a
// third, after one of five.
constexpr Nanos kUsersRestPerRelaying = 5;
constexpr Nanos kSavedForUsersRelays = kUsersRestPerRelaying * 3 * kSecond;
constexpr Nanos kRestPerRelaying = 3;
constexpr Nanos kSavedForRelays = kRestPerRelaying * 5 * kSecond;
constexpr std::size_t kMostBytesRelayedAhead = 256 << 10;
// Blocks that wait are kept alive after the history has dropped them.
constexpr Nanos kLongestWaitForRelay = 120 * kSecond;

}  // namespace

struct Relays::Desk {
  struct Relay {
    explicit Relay(const Owner& owner) : user(owner.user), refilter(JobFilter::for_owner(owner)) {}

    const UserId user;
    Refilter refilter;  // for the thread alone
    std::deque<std::pair<Nanos, SharedBlock>> waiting;
    Result<std::vector<SharedBlock>> done;
    std::size_t bytes_done = 0;
    Nanos served = 0;

    bool has_work() const {
      return done && !waiting.empty() && bytes_done < kMostBytesRelayedAhead;
    }
  };

  Allowance& allowance_of(UserId user) {
    return allowances.try_emplace(user, kSavedForUsersRelays).first->second;
  }

  // That of the user who has had the least, and of theirs the one that has waited longest. Null
  // once the agent stops.
  std::shared_ptr<Relay> await_turn(std::unique_lock<std::mutex>& lock) {
    while (!is_stopping) {
      const Nanos now = monotonic_now();
      std::erase_if(allowances, [&](const auto& entry) { return entry.second.is_full(now); });
      std::shared_ptr<Relay> chosen;
      std::pair<Nanos, Nanos> best{kAllTime.end, 0};
      for (const auto& [id, relay] : relays) {
        if (!relay->has_work()) continue;
        const std::pair claim(allowance_of(relay->user).next_use(), relay->served);
        if (claim >= best) continue;
        best = claim;
        chosen = relay;
      }
      const Nanos start = std::max(best.first, in_all.next_use());
      if (start <= now) return chosen;
      changed.wait_for(lock, std::chrono::nanoseconds(std::min(start - now, kLongestWaitForRelay)));
    }
    return nullptr;
  }

  void run() {
    std::unique_lock lock(mutex);
    while (const auto relay = await_turn(lock)) {
      const SharedBlock block = relay->waiting.front().second;
      relay->waiting.pop_front();
      relay->served = monotonic_now();
      lock.unlock();
      const Nanos before = thread_cpu_time();
      auto part = relay->refilter.pass(*block);
      const Nanos work = thread_cpu_time() - before;
      lock.lock();
      allowance_of(relay->user).spend(kUsersRestPerRelaying * work, monotonic_now());
      in_all.spend(kRestPerRelaying * work, monotonic_now());
      if (part && !*part) continue;
      if (relay->bytes_done == 0 || !part) ::eventfd_write(bell.get(), 1);
      if (!part) {
        relay->done = Failure(part.error());
        continue;
      }
      relay->bytes_done += (*part)->bytes.size();
      relay->done->push_back(std::make_shared<const Block>(std::move(**part)));
    }
  }

  const Descriptor bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

  std::mutex mutex;  // for all that follows
  std::condition_variable changed;
  std::map<ClientId, std::shared_ptr<Relay>> relays;
  std::map<UserId, Allowance> allowances;
  Allowance in_all{kSavedForRelays};
  bool is_stopping = false;
};

Result<Relays> Relays::start() {
  auto desk = std::make_shared<Desk>();
  if (!desk->bell) return fail_errno("start serving jobs' owners", errno);
  return Relays(std::move(desk));
}

Relays::Relays(std::shared_ptr<Desk> desk) : desk_(std::move(desk)) {}

Relays::~Relays() {
  if (!desk_) return;
  const std::scoped_lock lock(desk_->mutex);
  desk_->is_stopping = true;
  desk_->changed.notify_all();
}

void Relays::push(ClientId id, const Owner& owner, SharedBlock block) {
  if (!thread_) thread_.emplace([shared = desk_] { shared->run(); });
  const std::scoped_lock lock(desk_->mutex);
  auto& relay = desk_->relays[id];
  if (!relay) relay = std::make_shared<Desk::Relay>(owner);
  relay->waiting.emplace_back(monotonic_now(), std::move(block));
  desk_->changed.notify_all();
}

void Relays::remove(ClientId id) {
  const std::scoped_lock lock(desk_->mutex);
  desk_->relays.erase(id);
}

int Relays::descriptor() const { return desk_->bell.get(); }

std::function<void()> Relays::bell() const {
  return [shared = desk_] { ::eventfd_write(shared->bell.get(), 1); };
}

void Relays::silence_bell() {
  eventfd_t unused = 0;
  ::eventfd_read(descriptor(), &unused);
}

Result<std::vector<SharedBlock>> Relays::take(ClientId id) {
  const std::scoped_lock lock(desk_->mutex);
  const auto relay = value_in(desk_->relays, id);
  if (!relay) return {};
  if (!relay->done) return relay->done;
  if (!relay->waiting.empty() &&
      monotonic_now() - relay->waiting.front().first > kLongestWaitForRelay) {
    return fail(ErrorKind::failed, "this takes more than your share of the agent's time",
                "ask for a shorter time, or run fewer commands at once");
  }
  relay->bytes_done = 0;
  desk_->changed.notify_all();
  return std::exchange(*relay->done, {});
}

}  // namespace whystall
