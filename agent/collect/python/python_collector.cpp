#include "collect/python/python_collector.h"

#include <fcntl.h>

#include "base/maps.h"
#include "collect/bpf/maps.h"
#include "collect/collector_set.h"
#include "collect/jobs/places.h"
#include "collect/python/python_process.h"
#include "collect/sched/sched_collector.h"

#include "sched.skel.h"

namespace whystall {

namespace {

// A followed thread costs a third as much as a trainer. It stays followed for a while, so that a
// stall that comes and goes is seen whole.
constexpr std::size_t kMostFollowed = 16;
constexpr Nanos kKeepFollowing = 15 * kSecond;

}  // namespace

struct PythonCollector::State {
  struct LivingThread {
    Pid pid = 0;
    RemoteAddress pointer = 0;
  };

  std::shared_ptr<sched_bpf> bpf;
  std::shared_ptr<const ErrandKit> kit;
  std::shared_ptr<RawStacks> arrived = std::make_shared<RawStacks>();

  std::map<Pid, PythonProcess> processes;
  std::uint32_t last_serial = 0;
  std::map<Tid, LivingThread> living_threads;
  Places<Tid> followed{kMostFollowed};
  std::set<Pid> unwanted;
  std::map<Pid, ws_interpreter> published;
  std::set<Pid> left_out;  // for lack of room in the map
  Errands errands;
  CodeCache codes;
};

StartedCollector start_python(CollectorSetup& setup) {
  auto* sched = setup.others.find<SchedCollector>();
  if (!sched)
    return fail(ErrorKind::unsupported, "the sched collector is not running", "start that");
  auto bpf = sched->stack_sampler();
  if (!bpf) return Failure(bpf.error());

  auto state = std::make_unique<PythonCollector::State>(std::move(*bpf));
  const auto& programs = state->bpf->progs;
  const Settings& settings = setup.settings;
  state->kit = std::make_shared<ErrandKit>(
      InterpreterFinder(settings.directories), settings.phases,
      Descriptor(::fcntl(bpf_program__fd(programs.sample_running), F_DUPFD_CLOEXEC, 0)),
      settings.directories);
  // Either collector can be destroyed first.
  sched->on_stack = [arrived = std::weak_ptr(state->arrived)](std::string_view record) {
    if (const auto stacks = arrived.lock()) stacks->add(record);
  };
  return std::unique_ptr<PythonCollector>(new PythonCollector(std::move(state)));
}

PythonCollector::PythonCollector(std::unique_ptr<State> state)
    : state_(std::move(state)),
      reads_all_jobs_(
          check_privileges("read the stacks of other users' jobs", {kMayInspect, kMayRead})) {}

PythonCollector::~PythonCollector() { state_->bpf->bss->has_interpreters = 0; }

Result<> PythonCollector::collect(Frame& frame) {
  Stacks stacks;
  name_samples(stacks);
  follow_processes(frame);
  for (const Slice& slice : frame.slices) {
    if (const auto* thread = find_in(state_->living_threads, slice.tid))
      state_->processes.at(thread->pid).count_sleeps(slice);
  }
  for (auto& [pid, process] : state_->processes) {
    if (state_->left_out.contains(pid)) {
      stacks.unread[pid] = "too many Python processes are watched";
    } else if (!state_->unwanted.contains(pid)) {
      process.report(stacks);
    }
  }
  if (!frame.threads.empty()) frame.stacks = std::move(stacks);
  publish_interpreters();
  return {};
}

void PythonCollector::name_samples(Stacks& stacks) {
  std::map<std::uint32_t, PythonProcess*> by_serial;
  for (auto& [pid, process] : state_->processes) {
    process.finish_errand(state_->codes);
    by_serial[process.serial()] = &process;
  }
  std::vector<RawStack> raw = state_->arrived->take();
  std::erase_if(raw, [&](const RawStack& stack) { return !by_serial.contains(stack.head.serial); });
  for (const RawStack& stack : raw)
    by_serial[stack.head.serial]->count_walk(stack.has(WS_STACK_IS_BROKEN));

  stacks.passes = state_->arrived->take_passes();
  for (auto& [pid, process] : state_->processes) {
    auto [sleeping, inspections] = process.take_findings();
    if (inspections.empty()) continue;
    // They were read as the tick began.
    raw.insert(raw.begin(), sleeping.begin(), sleeping.end());
    (stacks.inspections ? *stacks.inspections : stacks.inspections.emplace()).merge(inspections);
  }

  for (auto& [serial, keys] : unknown_code_in(raw, state_->codes))
    by_serial[serial]->read_code(std::move(keys), state_->errands);
  run_errands();
  name_stacks(raw, state_->codes, stacks);
  state_->codes.sweep();
}

// A process that has ended stays for the tick that tells of it.
void PythonCollector::follow_processes(const Frame& frame) {
  std::set<Pid> present;
  state_->living_threads.clear();
  for (const ThreadSample& thread : frame.threads) {
    if (thread.is_outsider()) continue;
    present.insert(thread.pid);
    if (thread.exited != 0) continue;
    state_->living_threads[thread.tid] = {thread.pid, thread.thread_pointer};
    const PythonProcess* known = find_in(state_->processes, thread.pid);
    if (known && known->has(thread)) continue;
    state_->processes.insert_or_assign(thread.pid,
                                       PythonProcess(thread, ++state_->last_serial, state_->kit));
  }
  std::erase_if(state_->processes, [&](const auto& one) { return !present.contains(one.first); });
}

void PythonCollector::renew_followed(const std::vector<Tid>& wished,
                                     const std::map<Pid, Claimant>& claimants) {
  const Nanos now = monotonic_now();
  state_->followed.drop_if([&](Tid tid, Nanos wanted_at) {
    return now - wanted_at > kKeepFollowing || !state_->living_threads.contains(tid);
  });
  Places<Tid>::Wishes wishes;
  for (const Tid tid : wished) {
    if (const auto* thread = find_in(state_->living_threads, tid))
      wishes.emplace_back(tid, value_in(claimants, thread->pid));
  }
  state_->followed.want(wishes, now);
}

void PythonCollector::aim(const StackWishes& wishes, SamplingPace pace,
                          const std::map<Pid, Claimant>& claimants) {
  state_->bpf->bss->is_sparing = pace == SamplingPace::sparing ? 1 : 0;
  renew_followed(wishes.followed, claimants);
  struct Threads {
    Tid trainer = 0;
    std::set<Tid> followed;
    std::map<Tid, RemoteAddress> to_inspect;
  };
  std::map<Pid, Threads> living;
  state_->unwanted = wishes.unwanted;
  for (const auto& [tid, thread] : state_->living_threads) {
    Threads& own = living[thread.pid];
    if (own.trainer == 0 && wishes.trainers.contains(tid)) own.trainer = tid;
    if (state_->followed.contains(tid)) own.followed.insert(tid);
    if (wishes.inspected.contains(thread.pid)) own.to_inspect[tid] = thread.pointer;
    if (!own.followed.empty() || !own.to_inspect.empty()) state_->unwanted.erase(thread.pid);
  }

  auto& processes = state_->processes;
  for (auto& [pid, process] : processes) {
    const Threads own = value_in(living, pid);
    process.set_roles(own.trainer, own.followed);
    process.adjust_clocks(pace);
    const PythonProcess* parent = find_in(processes, process.forked_from());
    if (living.contains(pid) && !state_->unwanted.contains(pid))
      process.search(parent ? parent->runtime() : nullptr, state_->errands);
  }
  run_errands();
  // The first perf event on a machine takes some milliseconds, which the switches need not wait.
  publish_interpreters();
  for (auto& [pid, process] : processes) process.start_clocks(state_->errands);
  run_errands();
  for (auto& [pid, own] : living) {
    if (!own.to_inspect.empty())
      processes.at(pid).inspect(std::move(own.to_inspect), state_->errands);
  }
  run_errands();
}

void PythonCollector::run_errands() {
  state_->errands.run();
  for (auto& [pid, process] : state_->processes) process.finish_errand(state_->codes);
}

void PythonCollector::publish_interpreters() {
  const bpf_map* map = state_->bpf->maps.interpreters;
  auto& published = state_->published;
  std::erase_if(published, [&](const auto& entry) {
    const PythonProcess* process = find_in(state_->processes, entry.first);
    if (process && process->serial() == entry.second.serial &&
        !state_->unwanted.contains(entry.first))
      return false;
    remove_entry(map, entry.first);
    return true;
  });
  state_->left_out.clear();
  for (const auto& [pid, process] : state_->processes) {
    const auto interpreter = process.interpreter();
    if (!interpreter || state_->unwanted.contains(pid)) continue;
    const ws_interpreter* known = find_in(published, pid);
    if (known && known->trainer == interpreter->trainer &&
        known->is_followed == interpreter->is_followed)
      continue;
    if (bpf_map_update_elem(bpf_map__fd(map), &pid, &*interpreter, BPF_ANY) == 0) {
      published[pid] = *interpreter;
    } else {
      state_->left_out.insert(pid);
    }
  }
  state_->bpf->bss->has_interpreters = published.empty() ? 0 : 1;
}

}  // namespace whystall
