#include "stall/accounting/walk.h"

#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

// These bound the work for one sleep. Past them a thread's own work still counts.
constexpr std::size_t kDeepestChain = 24;
constexpr double kLeastWeight = 0.002;

// A thread polls if it sleeps by the clock for this share of a slice.
constexpr double kPolling = 0.9;
// A process that is behind with what another polls for is busy for most of the time.
constexpr double kBusyThroughout = 0.5;

// A worker's exit that takes longer than this was held up by its work, and is charged to that.
constexpr Nanos kLongestExit = kSecond;

Leads at_most(Leads leads, double seconds) {
  const double scale = share(seconds, total_of(leads));
  if (scale <= 0) return {};
  for (auto& [lead, time] : leads) time *= scale;
  return leads;
}

bool is_polling(const Sleep& sleep) {
  Nanos timed = 0;
  for (const Wait& wait : sleep.slice.waits)
    timed += wait.kind == sleep.wait.kind ? wait.slept + wait.delay : 0;
  return ratio(timed, span_of(sleep.slice).length()) >= kPolling;
}

// The maker of a thread is known only if it was watched. The main thread is the likeliest.
Tid maker_of(const ThreadSample& thread, const TaskTable& tasks) {
  const Thread* parent = find_in(tasks.threads, thread.parent_tid);
  const bool is_it = thread.tid == thread.pid || (parent && parent->latest.pid == thread.pid);
  return is_it ? thread.parent_tid : thread.pid;
}

bool is_throttled(const Process& process, const NodeCounters& counters) {
  return std::ranges::any_of(counters.cpu_quotas, [&](const auto& entry) {
    return entry.second.throttled > 0 && is_within(process.facts.cgroups.cpu, entry.first);
  });
}

}  // namespace

Leads Walk::follow(const Sleep& sleep, Phase phase, bool is_waiting) {
  chain_ = {rank_.trainer};
  followed_seconds_ = sleep.seconds;
  phase_ = phase;
  servers_.clear();
  const Way way{.may_guess = is_waiting || part_for(phase)};
  Leads leads = of_sleep(sleep, way);
  if (way.may_guess && !servers_.empty())
    add_all(leads, of_busy_processes(sleep, sleep.seconds - total_of(leads), servers_, way));
  return leads;
}

Lead Walk::lead_of(Tid tid, Activity activity) const {
  const ThreadSample& thread = tasks_.threads.at(tid).latest;
  const bool is_another_users = !job_.processes.contains(thread.pid) &&
                                tasks_.processes.at(thread.pid).facts.user.value_or(0) != job_.user;
  if ((thread.is_outsider() || is_another_users) && activity.owner == 0)
    activity.owner = thread.pid;
  return {.activity = activity, .thread = tid};
}

// A thread that computes can wait for a loader, as within a compiled graph, so it has the last word
// only where no other has one.
Lead Walk::through(Tid tid, Lead lead) const {
  const Phase purpose = purpose_of(tid);
  if (part_for(purpose) || lead.via == Phase::none) lead.via = purpose;
  if (const std::size_t* index = find_in(rank_.worker_of, tid))
    lead.worker = rank_.workers[*index].loop;
  return lead;
}

Leads Walk::of_sleep(const Sleep& sleep, Way way) {
  const Wait& wait = sleep.wait;
  const Tid tid = sleep.slice.tid;
  if (sleep.seconds <= 0) return {};
  if (is_file_wait(wait.kind)) return of_file_wait(sleep, way);
  if (wait.has(Mark::gil)) return of_gil_wait(sleep);
  if (const auto special = work_.special_activity(sleep.slice, wait)) {
    if (special->state == State::lock) return of_lock_wait(sleep, way);
    return {{lead_of(tid, *special), sleep.seconds}};
  }
  if (wait.kind == WaitKind::socket) return of_socket_wait(sleep, way);
  if (wait.waker() != 0) return of_waker(wait.waker(), sleep, way);
  if (wait.kind == WaitKind::channel || wait.kind == WaitKind::unanswered)
    return of_unanswered(sleep, way);

  Leads leads;
  if (wait.kind == WaitKind::timer && way.may_guess && is_polling(sleep))
    leads = of_busy_processes(sleep, sleep.seconds, {}, way);
  if (wait.stranger() != 0) note_outsider(wait.stranger(), way);
  const State state =
      wait.kind == WaitKind::memory ? State::memory : work_.unnamed_state(sleep.slice);
  const double rest = sleep.seconds - total_of(leads);
  leads[lead_of(tid, {.state = state, .owner = wait.stranger()})] += rest;
  return leads;
}

Leads Walk::of_waker(Tid tid, const Sleep& sleep, Way way) {
  const Thread* thread = find_in(tasks_.threads, tid);
  if (!thread || is_on_the_way(tid)) return {};
  const Phase purpose = purpose_of(tid);
  const auto whole = [&](State state) {
    return Leads{{through(tid, lead_of(tid, {state})), sleep.seconds}};
  };
  if (purpose == Phase::ranks) return whole(State::other);  // that rank is accounted by itself
  if (sleep.wait.kind == WaitKind::thread_exit && rank_.is_loader(tid) &&
      sleep.wait.longest < kLongestExit && (purpose == Phase::loading || purpose == Phase::none)) {
    return whole(State::startup);  // the end of an epoch
  }
  if (thread->latest.is_outsider()) note_outsider(thread->latest.pid, way);
  if (sleep.wait.kind == WaitKind::socket) servers_.insert(thread->latest.pid);
  way.may_guess |= part_for(purpose).has_value();

  Leads found;
  chain_.push_back(tid);
  thread->timeline.visit(sleep.span, [&](const Slice& slice, double fraction) {
    for (const auto& [activity, seconds] : work_.on_cpu(slice, sleep.span))
      found[lead_of(tid, activity)] += seconds;
    for (const Wait& wait : slice.waits) {
      const Sleep next{slice, wait, span_of(slice).within(sleep.span),
                       to_seconds(wait.slept) * fraction};
      const Way on{way.weight * share(next.seconds, to_seconds(sleep.span.length())),
                   way.may_guess};
      if (!is_channel_wait(wait.kind) ||
          (on.weight >= kLeastWeight && chain_.size() < kDeepestChain)) {
        add_all(found, of_sleep(next, on));
      }
    }
  });
  if (const Span unborn = sleep.span.within({0, thread->latest.started}); unborn.length() > 0) {
    const Wait for_its_maker{WaitKind::thread, maker_of(thread->latest, tasks_)};
    add_all(found,
            of_waker(for_its_maker.who,
                     {sleep.slice, for_its_maker, unborn, to_seconds(unborn.length())}, way));
  }
  chain_.pop_back();

  Leads leads;
  for (const auto& [lead, seconds] : at_most(std::move(found), sleep.seconds))
    leads[through(tid, lead)] += seconds;
  return leads;
}

const Leads& Walk::behind_mount(DeviceId filesystem, Pid daemon) {
  const auto [entry, is_new] = mounts_.try_emplace(filesystem);
  const Process* process = find_in(tasks_.processes, daemon);
  if (!is_new || !process) return entry->second;
  // Its own running is the mount's time, and its waits for servers are divided in
  // verdict/sources.h.
  const bool is_held_back = is_throttled(*process, counters_);
  Leads found;
  for (const Tid tid : process->threads) {
    for (const auto& [activity, seconds] : work_.of_thread(tid, tick_)) {
      if ((activity.is_on_file() && activity.filesystem != filesystem) ||
          (activity.state == State::cpu_wait && is_held_back)) {
        found[lead_of(tid, activity)] += seconds;
      }
    }
  }
  const double waited = std::max(seconds_on(filesystem, counters_), total_of(found));
  for (const auto& [lead, seconds] : found) entry->second[lead] = ratio(seconds, waited);
  return entry->second;
}

Leads Walk::of_file_wait(const Sleep& sleep, Way way) {
  Leads leads;
  Lead own = lead_of(sleep.slice.tid, work_.file_activity(sleep.wait));
  if (own.activity.state == State::write) own.via = purposes_.of_write(sleep.slice, sleep.wait);
  if (const Pid daemon = value_in(counters_.remote.fuse_daemons, sleep.wait.who)) {
    note_outsider(daemon, way);
    for (const auto& [behind, part] : behind_mount(sleep.wait.who, daemon)) {
      Lead lead = behind;
      lead.via = own.activity.state == State::write ? own.via : Phase::loading;
      leads[lead] += part * sleep.seconds;
    }
  }
  const double rest = sleep.seconds - total_of(leads);
  leads[own] += rest;
  return leads;
}

// What a server on this node does not spend on a resource that we can name stays its own time.
Leads Walk::of_socket_wait(const Sleep& sleep, Way way) {
  const Tid tid = sleep.slice.tid;
  if (sleep.wait.stranger() != 0) note_outsider(sleep.wait.stranger(), way);
  const bool may_go_on = way.weight >= kLeastWeight && chain_.size() < kDeepestChain;
  Leads leads = may_go_on ? of_waker(sleep.wait.waker(), sleep, way) : Leads();
  const TimeByState peers = work_.sockets().of_sleep(tid, sleep.wait, sleep.seconds);
  if (peers.empty() && sleep.wait.stranger() != 0)
    return {{lead_of(tid, {.owner = sleep.wait.stranger()}), sleep.seconds}};
  if (peers.empty()) return leads;
  std::erase_if(leads, [](const auto& entry) {
    return entry.first.activity.state == State::other && entry.first.via != Phase::ranks;
  });
  const double rest = 1 - share(total_of(leads), sleep.seconds);
  for (const auto& [activity, seconds] : peers) leads[lead_of(tid, activity)] += seconds * rest;
  return leads;
}

// Waiters hand a file's lock on to each other, so any of them may be the one that met its holder.
Pid Walk::outside_holder() const {
  std::map<Pid, Nanos> waited;
  const auto add_waits_of = [&](Tid tid) {
    tasks_.threads.at(tid).timeline.visit(
        {tick_.start, tick_.end + kSecond}, [&](const Slice& slice, double) {
          for (const Wait& wait : slice.waits) {
            if (!wait.has(Mark::file_lock)) continue;
            const Thread* waker = find_in(tasks_.threads, wait.waker());
            const Pid pid = waker ? waker->latest.pid : wait.stranger();
            if (pid != 0 && !job_.processes.contains(pid)) waited[pid] += wait.slept;
          }
        });
  };
  add_waits_of(rank_.trainer);
  for (const auto& [tid, index] : rank_.worker_of) add_waits_of(tid);
  return waited.empty() ? 0 : largest_first(waited)[0].first;
}

// Whatever the holder does, the cure is not to wait for it. One outside the job is named.
Leads Walk::of_lock_wait(const Sleep& sleep, Way way) {
  if (sleep.wait.has(Mark::file_lock) && !outside_holder_) outside_holder_ = outside_holder();
  const Pid holder = sleep.wait.has(Mark::file_lock) ? outside_holder_.value_or(0) : 0;
  if (holder != 0) note_outsider(holder, way);
  return {{lead_of(sleep.slice.tid, {.state = State::lock, .owner = holder}), sleep.seconds}};
}

Tid Walk::busiest_beside(Tid tid, Span span) const {
  std::map<Tid, double> ran;
  for (const Tid other : tasks_.processes.at(tasks_.threads.at(tid).latest.pid).threads) {
    if (other != tid) ran[other] = total_of(work_.of_thread(other, span));
  }
  return ran.empty() ? 0 : largest_first(ran)[0].first;
}

// Only a loader's hold on the lock is a part of loading. It held the lock, so it did not sleep.
Leads Walk::of_gil_wait(const Sleep& sleep) {
  const Tid tid = sleep.slice.tid;
  Tid holder = sleep.wait.waker() != 0 ? sleep.wait.waker() : next_waker(sleep.slice, sleep.wait);
  if (!tasks_.threads.contains(holder)) holder = busiest_beside(tid, sleep.span);
  if (holder == 0 || (holder == rank_.trainer && is_on_the_way(holder))) return {};

  const Phase purpose = purpose_of(holder);
  const bool has_worker_processes = rank_.processes.size() > 1;
  const bool loads = tasks_.threads.at(holder).latest.pid != rank_.pid ||
                     purpose == Phase::loading || (purpose == Phase::none && !has_worker_processes);
  Leads leads;
  if (loads && (is_input(phase_) || tid != rank_.trainer)) {
    for (const auto& [activity, seconds] : work_.of_thread(holder, sleep.span)) {
      const bool keeps_the_lock = activity.state == State::fault ||
                                  !(activity.is_on_file() || activity.state == State::socket);
      if (keeps_the_lock) leads[lead_of(holder, activity)] += seconds;
    }
    leads = at_most(std::move(leads), sleep.seconds);
  }
  Lead lock = lead_of(tid, {.state = State::gil, .owner = holder});
  if (is_training(purpose)) lock.via = Phase::compute;
  const double rest = sleep.seconds - total_of(leads);
  leads[lock] += rest;
  return leads;
}

Tid Walk::next_waker(const Slice& slice, const Wait& wait) const {
  for (const Slice& later : tasks_.threads.at(slice.tid).timeline.next_few(slice.start)) {
    bool goes_on = later.waits.empty() || &later == &slice;
    for (const Wait& next : later.waits) {
      const bool is_same = wait.has(Mark::gil) ? next.has(Mark::gil)
                                               : next.count > 0 && site_key(next) == site_key(wait);
      if (is_same && next.waker() != 0) return next.waker();
      goes_on |= is_same || next.count == 0 || next.has(Mark::gil);
    }
    if (!goes_on) break;
  }
  return 0;
}

Tid Walk::awaited_in(const Slice& slice, const Wait& wait) const {
  Tid tid = wait.waker();
  if (wait.kind == WaitKind::channel || wait.kind == WaitKind::unanswered) {
    const CallSite* site = tasks_.threads.at(slice.tid).sites.find(wait);
    if (!site || site->is_a_pause(wait)) return 0;
    tid = next_waker(slice, wait);
    if (tid == 0) tid = site->last_waker;
  }
  return tasks_.threads.contains(tid) ? tid : 0;
}

Leads Walk::of_unanswered(const Sleep& sleep, Way way) {
  const Tid tid = sleep.slice.tid;
  Leads leads;
  for (const auto& [activity, seconds] : work_.sockets().of_sleep(tid, sleep.wait, sleep.seconds))
    leads[lead_of(tid, activity)] += seconds;
  const auto rest = [&] { return sleep.seconds - total_of(leads); };

  if (const Tid awaited = awaited_in(sleep.slice, sleep.wait)) {
    add_all(leads, of_waker(awaited, {sleep.slice, sleep.wait, sleep.span, rest()}, way));
    const Phase purpose = purpose_of(awaited);
    if (is_on_the_way(awaited) || is_training(purpose)) return leads;
    way.may_guess |= part_for(purpose).has_value();
  }
  // A thread that has not yet timed out does not poll, and may well be idle.
  const bool may_be_idle = tid != rank_.trainer && sleep.wait.kind == WaitKind::channel;
  if (way.may_guess && !may_be_idle) add_all(leads, of_busy_processes(sleep, rest(), {}, way));
  return leads;
}

Leads Walk::of_busy_processes(const Sleep& sleep, double seconds, std::set<Pid> around, Way way) {
  if (seconds <= 0) return {};
  const Tid sleeper = sleep.slice.tid;
  const Pid own = tasks_.threads.at(sleeper).latest.pid;
  // Workers do the same work side by side, and do not wait for each other.
  const auto may_be_awaited = [&](Tid tid, Pid pid) {
    if (is_on_the_way(tid) || is_training(purpose_of(tid))) return false;
    // Nor does a log or a checkpoint wait for the loader, which is busy in any case.
    if ((phase_ == Phase::logging || phase_ == Phase::checkpoint) &&
        rank_.worker_of.contains(tid) && purposes_.of_thread(tid, Phase::batch) == Phase::loading)
      return false;
    const std::size_t* index = find_in(rank_.worker_of, tid);
    return pid == own || !index || rank_.workers[*index].loop != tid ||
           !rank_.worker_of.contains(sleeper);
  };
  Leads found;
  const auto add_if_busy = [&](Pid pid) {
    const Process* process = find_in(tasks_.processes, pid);
    if (!process) return;
    Leads leads;
    for (const Tid tid : process->threads) {
      if (!may_be_awaited(tid, pid)) continue;
      for (const auto& [activity, time] : work_.of_thread(tid, sleep.span)) {
        Lead lead = through(tid, lead_of(tid, activity));
        lead.is_guess = !activity.stuck && sleep.wait.kind != WaitKind::channel &&
                        (sleep.wait.kind != WaitKind::unanswered || pid != own);
        leads[lead] += time;
      }
    }
    if (total_of(leads) < kBusyThroughout * to_seconds(sleep.span.length())) return;
    add_all(found, leads);
    if (process->is_outsider) note_outsider(pid, way);
  };
  add_if_busy(own);
  if (total_of(found) < seconds) {
    around.insert(own);
    std::set<Pid> others = job_.processes;
    for (const Pid pid : around) {
      const Process& process = tasks_.processes.at(pid);
      others.insert(pid);
      others.insert(process.woken_by.begin(), process.woken_by.end());
      for (const auto& [stranger, when] : process.strangers)
        outsiders_[stranger] += way.weight * seconds;
    }
    others.erase(own);
    std::ranges::for_each(others, add_if_busy);
  }
  return at_most(std::move(found), seconds);
}

}  // namespace whystall
