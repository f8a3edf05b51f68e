#include "collect/sched/sched_collector.h"

#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/files.h"
#include "base/maps.h"
#include "base/text.h"
#include "collect/bpf/maps.h"
#include "collect/collector_set.h"
#include "collect/python/unsafe_kernels.h"
#include "collect/sched/call_table.h"
#include "collect/sched/records.h"
#include "host/invocation.h"
#include "host/prerequisites.h"
#include "whystall/sched.h"

#include "base/owned.h"
#include "sched.skel.h"

namespace whystall {
namespace {

// The second pass of the iterator catches a child that was forked while the first was running.
constexpr int kAdoptionPasses = 2;

constexpr std::size_t kSharesBytes = WS_SHARE_SLOTS * sizeof(ws_share);

bool put_slot(const bpf_map* map, Pid pid, JobShares::Slot slot) {
  return bpf_map_update_elem(bpf_map__fd(map), &pid, &slot, BPF_ANY) == 0;
}

// They are attached in this order, so that no request is seen to begin and not to end.
std::vector<bpf_program*> ring_programs(const sched_bpf& bpf) {
  return {bpf.progs.forget_ring, bpf.progs.note_ring_completion, bpf.progs.note_ring_sqe,
          bpf.progs.note_ring_request};
}

// A kernel has one of the two tracepoints for submissions, or none of these if it has no io_uring.
void choose_ring_programs(sched_bpf& bpf, const KernelTypes& kernel) {
  constexpr std::size_t kArgumentsWithoutRequest = 4;
  for (bpf_program* program : ring_programs(bpf)) {
    bpf_program__set_autoload(
        program, kernel.has_tracepoint(last_component(bpf_program__section_name(program))));
  }
  bpf.rodata->submissions_begin_with_ring = kernel.argument_count("io_uring_submit_sqe") > 2;
  bpf.rodata->completions_have_only_tags =
      kernel.argument_count("io_uring_complete") == kArgumentsWithoutRequest;
}

Result<> forget_rings(const sched_bpf& bpf) {
  return clear_map<__u64, std::array<char, WS_RING_BYTES>>(bpf.maps.rings);
}

Result<Skeleton<sched_bpf>> load_programs(const KernelTypes& kernel, bool with_stacks) {
  return load_skeleton<sched_bpf>([&](sched_bpf& opened) {
    opened.rodata->own_pid = static_cast<__u32>(::getpid());
    fill_call_table(opened.rodata->call_table);
    choose_ring_programs(opened, kernel);
    const auto& progs = opened.progs;
    for (bpf_program* program : {progs.on_switch, progs.on_waking})
      bpf_program__set_autoload(program, !with_stacks);
    for (bpf_program* program :
         {progs.on_switch_with_stacks, progs.on_waking_with_stacks, progs.sample_running})
      bpf_program__set_autoload(program, with_stacks);
    const Capacity capacity = SchedCollector::capacity();
    bpf_map__set_max_entries(opened.maps.records, capacity.ring_bytes);
    if (with_stacks)
      bpf_map__set_max_entries(opened.maps.interpreters, static_cast<__u32>(capacity.threads));
  });
}

Result<> check_may_sample_stacks(const Settings& settings) {
  const bool* wanted = find_in(settings.collectors, kPythonCollector.name);
  if (wanted != nullptr && !*wanted) return fail(ErrorKind::unsupported, "turned off");
  utsname kernel{};
  ::uname(&kernel);
  if (!may_hang_on_user_reads(name_in(kernel.release), name_in(kernel.version))) return {};
  return fail(ErrorKind::unsupported, "on this kernel, reading a job's stack can hang the node",
              "use Linux 6.1.36, 6.3.10, 6.4 or later");
}

}  // namespace

struct SchedCollector::Programs {
  static void unmap(ws_share* table) { ::munmap(table, kSharesBytes); }

  std::shared_ptr<sched_bpf> bpf;
  Result<> samples_stacks;
  Iterator tasks;
  Owned<ws_share, unmap> shares;
  Owned<ring_buffer, ring_buffer__free> ring;
};

StartedCollector start_sched(CollectorSetup& setup) {
  using Programs = SchedCollector::Programs;
  if (auto usable = setup.check_task_tracing(); !usable) return Failure(usable.error());
  auto bpf = check_may_sample_stacks(setup.settings).and_then([&] {
    return load_programs(*setup.kernel(), true);
  });
  // If the kernel refuses the part for stacks, that collector fails alone.
  Result<> samples_stacks = bpf ? Result<>() : Failure(bpf.error());
  if (!bpf) bpf = load_programs(*setup.kernel(), false);
  if (!bpf) return Failure(bpf.error());
  auto tasks = Iterator::attach((*bpf)->progs.snapshot_tasks);
  if (!tasks) return Failure(tasks.error());

  void* table = ::mmap(nullptr, kSharesBytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                       bpf_map__fd((*bpf)->maps.shares), 0);
  if (table == MAP_FAILED) return fail_errno("map the jobs' shares", errno);
  Owned<ws_share, Programs::unmap> shares(static_cast<ws_share*>(table));

  std::unique_ptr<SchedCollector> collector(
      new SchedCollector(std::make_unique<Programs>(std::move(*bpf), std::move(samples_stacks),
                                                    std::move(*tasks), std::move(shares)),
                         setup.settings.directories));
  Programs& programs = *collector->programs_;
  const auto on_record = [](void* context, void* data, std::size_t size) {
    auto& self = *static_cast<SchedCollector*>(context);
    const std::string_view bytes(static_cast<const char*>(data), size);
    if (!add_record(bytes, self.pending_) && self.on_stack) self.on_stack(bytes);
    return 0;
  };
  programs.ring.reset(ring_buffer__new(bpf_map__fd(programs.bpf->maps.records), on_record,
                                       collector.get(), nullptr));
  if (!programs.ring) return fail_errno("map the ring buffer", errno);
  // Find out now, not at the first job, whether they can be attached.
  return collector->attach(true).map([&] { return std::move(collector); });
}

Capacity SchedCollector::capacity() {
  return Capacity::for_cpus(std::thread::hardware_concurrency());
}

SchedCollector::SchedCollector(std::unique_ptr<Programs> programs, HostDirectories directories)
    : programs_(std::move(programs)),
      directories_(std::move(directories)),
      shares_({programs_->shares.get(), WS_SHARE_SLOTS}, capacity()),
      sees_all_jobs_(check_sees_all_jobs()) {
  const auto& progs = programs_->bpf->progs;
  std::vector<bpf_program*> hooks = ring_programs(*programs_->bpf);
  hooks.insert(hooks.end(), {progs.on_switch, progs.on_switch_with_stacks, progs.on_waking,
                             progs.on_waking_with_stacks});
  switch_hooks_ = Hooks(std::move(hooks));
  hooks_ = Hooks({progs.follow_fork, progs.follow_exit});
  io_hooks_ = Hooks({progs.note_fault, progs.note_disk});
}

SchedCollector::~SchedCollector() = default;

void SchedCollector::widen_capacity() {
  constexpr double kWider = 8;
  Capacity wide = capacity();
  wide.threads *= kWider;
  for (double& rate : wide.each_second) rate *= kWider;
  shares_.set_capacity(wide);
}

// Returns those that were added.
std::vector<Pid> SchedCollector::add_newcomers(const std::set<Pid>& processes, const bpf_map* map,
                                               std::size_t room) {
  const std::vector<Pid> pids(processes.begin(), processes.end());
  std::vector<Claim> claims;
  claims.reserve(pids.size());
  for (const Pid pid : pids) claims.push_back({{real_user_of(pid, directories_)}});
  const auto granted = grant_fairly(room, claims);
  std::vector<Pid> added;
  for (std::size_t i = 0; i < pids.size(); ++i) {
    if (granted[i] && put_slot(map, pids[i], shares_.slot_for_newcomers(claims[i].claimant.user)))
      added.push_back(pids[i]);
  }
  return added;
}

Result<> SchedCollector::watch(const std::set<Pid>& roots) {
  if (roots.empty()) return {};
  const bpf_map* map = programs_->bpf->maps.roots;
  for (const Pid pid : add_newcomers(roots, map, bpf_map__max_entries(map) / kAdoptionPasses))
    roots_[pid] = kAdoptionPasses;
  return attach(true);
}

Result<> SchedCollector::attach(bool is_watching) {
  const bool times = is_watching && !plan_.resting[Detail::scheduler];
  return switch_hooks_.set_attached(times)
      .and_then([&] { return hooks_.set_attached(is_watching); })
      .and_then([&] { return io_hooks_.set_attached(times && plan_.traces_io); });
}

// After a rest, threads begin anew as of the last frame, so that the next tick has no gap at its
// start.
Result<> SchedCollector::follow(const HookPlan& plan) {
  const bool rests = plan.resting[Detail::scheduler];
  if (std::exchange(plan_, plan).resting[Detail::scheduler] == rests)
    return attach(hooks_.attached());
  sched_bpf& bpf = *programs_->bpf;
  ++bpf.bss->spell;
  bpf.bss->spell_began_ns = rests ? 0 : static_cast<__u64>(collected_at_);
  if (rests || !hooks_.attached()) return attach(hooks_.attached());
  return forget_rings(bpf).and_then([&] { return attach(true); }).and_then([&] {
    return run_iterator().map([](const std::string& /*snapshots*/) {});
  });
}

Result<std::string> SchedCollector::run_iterator() {
  auto& flags = *programs_->bpf->bss;
  flags.has_roots = !roots_.empty() || has_new_outsiders_ ? 1 : 0;
  flags.has_strays = shares_.begin_pass() ? 1 : 0;
  flags.last_counted = 0;
  return programs_->tasks.run();
}

// They are taken in at once, since the next tick's stall could not be followed without them.
Result<> SchedCollector::watch_outsiders(const std::set<Pid>& processes) {
  if (processes.empty() || !hooks_.attached()) return {};
  const bpf_map* map = programs_->bpf->maps.outsiders;
  add_newcomers(processes, map, bpf_map__max_entries(map));
  has_new_outsiders_ = true;
  return run_iterator().and_then(
      [&](const std::string& /*snapshots*/) { return clear_map<__u32, __u32>(map); });
}

// If the map is full, the rest stay as they are and are asked for again in the next tick.
void SchedCollector::release(const std::set<Pid>& processes) {
  for (const Pid pid : processes) {
    remove_entry(programs_->bpf->maps.roots, pid);
    put_slot(programs_->bpf->maps.moved, pid, WS_RELEASED);
    programs_->bpf->bss->has_moves = 1;
  }
}

void SchedCollector::share_out(const std::map<Pid, Claimant>& claimants, Frame& frame) {
  for (const auto& [pid, slot] : shares_.settle(claimants, frame)) {
    put_slot(programs_->bpf->maps.moved, pid, slot);
    programs_->bpf->bss->has_moves = 1;
  }
}

int SchedCollector::filling_descriptor() const {
  return ring_buffer__epoll_fd(programs_->ring.get());
}

void SchedCollector::drain() { ring_buffer__consume(programs_->ring.get()); }

Result<> SchedCollector::collect(Frame& frame) {
  sched_bpf& bpf = *programs_->bpf;
  frame.node.lost_events += bpf.bss->lost_events;
  collected_at_ = frame.time;
  has_just_adopted_ = std::exchange(has_new_outsiders_, false) || !roots_.empty();
  if (!hooks_.attached()) return {};

  // The snapshots are taken before the buffer is drained. In the other order, a slice that ended in
  // between would be in neither.
  const auto snapshots = run_iterator();
  if (!snapshots) return Failure(snapshots.error());
  add_snapshots(*snapshots, frame);
  if (std::exchange(bpf.bss->has_moves, 0) != 0) {
    if (auto cleared = clear_map<__u32, __u32>(bpf.maps.moved); !cleared) return cleared;
  }
  drain();
  frame.slices = std::exchange(pending_.slices, {});
  for (ThreadSample& exited : std::exchange(pending_.threads, {})) {
    frame.threads.push_back(std::move(exited));
  }

  // Forks are followed from here on, and a PID left in the map could be reused.
  for (auto& [pid, passes] : roots_) {
    if (--passes == 0) remove_entry(bpf.maps.roots, pid);
  }
  std::erase_if(roots_, [](const auto& entry) { return entry.second == 0; });
  if (!frame.threads.empty() || !roots_.empty()) return read_file_waits(frame);

  file_waits_ = {};
  return attach(false)
      .and_then([&] { return clear_map<__u32, __u32>(bpf.maps.fuse_daemons); })
      .and_then([&] { return forget_rings(bpf); })
      .and_then([&] { return clear_map<ws_file_wait_key, ws_histogram>(bpf.maps.file_waits); });
}

const bpf_map* SchedCollector::threads() const { return programs_->bpf->maps.threads; }

Result<std::shared_ptr<sched_bpf>> SchedCollector::stack_sampler() const {
  return programs_->samples_stacks.map([&] { return programs_->bpf; });
}

const bpf_map* watched_threads(const CollectorSet& collectors) {
  const auto* sched = collectors.find<SchedCollector>();
  return sched ? sched->threads() : nullptr;
}

std::map<DeviceId, Pid> SchedCollector::live_fuse_daemons(const HostDirectories& directories) {
  const bpf_map* map = programs_->bpf->maps.fuse_daemons;
  std::map<DeviceId, Pid> daemons;
  const auto keep = [&](DeviceId filesystem, Pid pid) { daemons[filesystem] = pid; };
  if (!read_map<__u32, __u32>(map, AfterReading::keep, keep)) return {};
  // A daemon that has exited is forgotten, since another process may get its PID.
  std::erase_if(daemons, [&](const auto& entry) {
    if (!read_or_empty(directories.of_process(entry.second, "comm")).empty()) return false;
    remove_entry(map, entry.first);
    return true;
  });
  return daemons;
}

Result<> SchedCollector::read_file_waits(Frame& frame) {
  file_waits_.begin(frame.node);
  return prune_map<ws_file_wait_key, ws_histogram>(
      programs_->bpf->maps.file_waits, [&](const ws_file_wait_key& key, const ws_histogram& waits) {
        return file_waits_.add({key.filesystem, static_cast<WaitKind>(key.kind)},
                               Histogram::from_kernel(waits), frame.time, frame.node);
      });
}

}  // namespace whystall
