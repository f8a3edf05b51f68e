#include "stall/accounting/accounting.h"

#include "base/maps.h"
#include "stall/accounting/loader_work.h"

namespace whystall {
namespace {

// A wait at an unknown call site is a stall if it lasts this long and a worker is busy for this
// share of it. Workers that are ahead fill their queue and go idle, so one that stays busy is
// behind.
constexpr Nanos kLongWait = kSecond;
constexpr double kBusyThroughout = 0.8;

// A worker's exit that takes longer than this was held up by its work, and is charged to that.
constexpr Nanos kLongestExit = kSecond;

// A peer that is sent this many bytes more than it returns is taking an upload, not requests.
constexpr std::uint64_t kLargerThanAnyRequest = 256 << 10;

// The wait for a CPU after a sleep cannot be divided. It is a stall if this share of the sleep was.
constexpr double kMostlyFetching = 0.5;

class Accountant {
 public:
  Accountant(const Tracker& tracker, const Rank& rank, Span tick, const NodeCounters& counters)
      : threads_(tracker.tasks().threads),
        rank_(rank),
        remote_(counters.remote),
        rendezvous_port_(
            value_in(tracker.tasks().processes.at(rank.pid).facts.environment, "MASTER_PORT")),
        sockets_(tracker.tasks(), remote_, tick),
        work_(tracker, rank, sockets_, counters.gpu, tick) {}

  Ledger run(Span span, const AfterSlice& after_slice) {
    const Thread& trainer = threads_.at(rank_.trainer);
    const Nanos exited = trainer.latest.exited;
    span = span.within({trainer.watched_since, exited != 0 ? exited : span.end});
    ledger_.observed = to_seconds(span.length());
    if (span.length() == 0) return ledger_;

    trainer.timeline.visit(span, [&](const Slice& slice, double fraction) {
      ledger_.ran += to_seconds(slice.ran) * fraction;
      ledger_.cpu_denied += to_seconds(slice.preempted) * fraction;
      for (const Wait& wait : slice.waits) {
        const bool stalled =
            add_sleep(wait, span_of(slice).within(span), to_seconds(wait.slept) * fraction);
        const State delay = is_turnover(wait, slice) ? State::startup : State::cpu_wait;
        (stalled ? ledger_.stall[{delay}] : ledger_.cpu_denied) +=
            to_seconds(wait.delay) * fraction;
      }
      if (after_slice) after_slice(span_of(slice).within(span), ledger_);
    });
    work_.summarise(span, ledger_);
    return std::move(ledger_);
  }

 private:
  // Whether the wait was ended by a thread's exit, or by a worker that was still starting.
  bool is_turnover(const Wait& wait, const Slice& slice) const {
    const std::size_t* index =
        wait.kind == WaitKind::thread ? find_in(rank_.worker_of, wait.who) : nullptr;
    return wait.kind == WaitKind::thread_exit ||
           (index && slice.end <= rank_.workers[*index].starting_until);
  }

  // Returns whether the sleep was a stall.
  bool add_sleep(const Wait& wait, Span span, double seconds) {
    if (is_file_wait(wait.kind)) {
      const Activity activity = work_.file_activity(wait);
      if (!activity.is_on_file()) return false;
      (is_file_output(wait.kind) ? ledger_.checkpoint : ledger_.stall)[activity] += seconds;
      return !is_file_output(wait.kind);
    }
    // Only a trainer with no loader fetches over its sockets. Others use them for rendezvous and
    // logs.
    if (const double fetching = rank_.has_loader ? 0 : add_own_fetching(wait, seconds);
        fetching > 0) {
      ledger_.other_waits += seconds - fetching;
      return fetching >= kMostlyFetching * seconds;
    }
    if (is_channel_wait(wait.kind) && rank_.is_loader(wait.who)) {
      if (wait.kind == WaitKind::thread_exit && wait.longest < kLongestExit) {
        ledger_.stall[{State::startup}] += seconds;  // the end of an epoch
      } else {
        charge_waker(wait.who, span, seconds);
      }
      return true;
    }
    if ((wait.kind == WaitKind::channel || wait.kind == WaitKind::unanswered) &&
        awaits_loader(wait, span)) {
      charge_busy_workers(span, seconds);
      return true;
    }
    if (is_channel_wait(wait.kind) || wait.kind == WaitKind::socket) ledger_.other_waits += seconds;
    return false;
  }

  // Returns how much of the sleep was for input, and not for other ranks or for an upload.
  double add_own_fetching(const Wait& wait, double seconds) {
    TimeByState fetching = sockets_.of_sleep(rank_.trainer, wait, seconds);
    std::erase_if(fetching, [&](const auto& entry) {
      const PeerCounters* peer = find_in(remote_.peers, entry.first.peer);
      return peer && (std::to_string(peer->endpoint.port) == rendezvous_port_ ||
                      peer->bytes_sent > peer->bytes_received + kLargerThanAnyRequest);
    });
    add_all(ledger_.stall, fetching);
    return total_of(fetching);
  }

  // Guesses whether a wait with no waker is for the loader. It is still going on, or it timed out.
  bool awaits_loader(const Wait& wait, Span span) const {
    if (const CallSite* site = find_in(threads_.at(rank_.trainer).sites, wait.site())) {
      return site->by_loader > site->by_others;
    }
    return (wait.longest >= kLongWait || renews_long_wait(wait, span)) &&
           std::ranges::any_of(rank_.workers, [&](const Worker& worker) {
             return total_of(work_.of_worker(worker, span, false)) >=
                    kBusyThroughout * to_seconds(span.length());
           });
  }

  // Whether a long wait at the same site has just timed out. PyTorch's wait for a batch does so
  // every five seconds and starts again, so a young wait may be the rest of an old one.
  bool renews_long_wait(const Wait& wait, Span span) const {
    bool renews = false;
    const Span just_before{span.start - kLongWait, span.start};
    threads_.at(rank_.trainer).timeline.visit(just_before, [&](const Slice& slice, double) {
      renews |= std::ranges::any_of(slice.waits, [&](const Wait& earlier) {
        return earlier.kind == WaitKind::unanswered && earlier.site() == wait.site() &&
               earlier.longest >= kLongWait;
      });
    });
    return renews;
  }

  void charge_waker(Tid waker, Span span, double seconds) {
    const std::size_t* index = find_in(rank_.worker_of, waker);
    // The waker is a relay, or a worker's helper such as its queue's feeder thread. Its own work
    // explains a part of the wait, and the rest is passed on to the worker behind it.
    if (!index || waker != rank_.workers[*index].loop) {
      const TimeByState own = work_.of_thread(waker, span);
      // A helper runs only to hand a batch over, so all of its work counts. A relay also works
      // while nobody waits for it, so it counts by the share of the span in which it was busy.
      const double explained = index ? std::min(seconds, total_of(own))
                                     : seconds * share(total_of(own), to_seconds(span.length()));
      add_scaled(ledger_.stall, own, explained);
      seconds -= explained;
    }
    if (seconds <= 0) return;
    if (index) {
      charge_worker(rank_.workers[*index], span, seconds);
    } else {
      charge_through_relay(waker, span, seconds);
    }
  }

  void charge_worker(const Worker& worker, Span span, double seconds) {
    const TimeByState by_state = work_.of_worker(worker, span, true);
    if (by_state.empty()) return charge_busy_workers(span, seconds);
    add_scaled(ledger_.stall, by_state, seconds);
    ledger_.stall_by_worker[worker.loop] += seconds;
  }

  // Shares the time among the workers, by how long the relay waited for each.
  void charge_through_relay(Tid relay, Span span, double seconds) {
    std::map<std::size_t, double> awaited;
    threads_.at(relay).timeline.visit(span, [&](const Slice& slice, double fraction) {
      for (const Wait& wait : slice.waits) {
        const std::size_t* index =
            wait.kind == WaitKind::thread ? find_in(rank_.worker_of, wait.who) : nullptr;
        if (index && wait.slept > 0) awaited[*index] += to_seconds(wait.slept) * fraction;
      }
    });
    const double total = total_of(awaited);
    if (total <= 0) return charge_busy_workers(span, seconds);
    for (const auto& [index, waited] : awaited) {
      charge_worker(rank_.workers[index], span, seconds * waited / total);
    }
  }

  // The last resort, when no one worker is known to have been awaited.
  void charge_busy_workers(Span span, double seconds) {
    TimeByState by_state;
    for (const Worker& worker : rank_.workers)
      add_all(by_state, work_.of_worker(worker, span, false));
    if (by_state.empty()) by_state[{State::other}] = 1;
    add_scaled(ledger_.stall, by_state, seconds);
  }

  const std::map<Tid, Thread>& threads_;
  const Rank& rank_;
  const RemoteCounters& remote_;
  std::string rendezvous_port_;
  SocketWaits sockets_;
  LoaderWork work_;
  Ledger ledger_;
};

}  // namespace

Ledger account(const Tracker& tracker, const Rank& rank, Span tick, const NodeCounters& counters,
               const AfterSlice& after_slice) {
  return Accountant(tracker, rank, tick, counters).run(tick, after_slice);
}

}  // namespace whystall
