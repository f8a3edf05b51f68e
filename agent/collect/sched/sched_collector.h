#pragma once

#include <functional>
#include <memory>
#include <set>

#include "collect/collector.h"
#include "collect/sched/file_wait_totals.h"
#include "collect/sched/job_shares.h"

struct sched_bpf;

namespace whystall {

// Runs bpf/sched.bpf.c. Its hooks are attached only while there is a thread to watch.
class SchedCollector final : public Collector {
 public:
  ~SchedCollector() override;

  Result<> collect(Frame& frame) override;
  Status status() const override { return {.complete = sees_all_jobs_}; }
  // The hooks that name the file behind a fault and the disk behind a mount.
  Result<> follow(const HookPlan& plan) override;

  // Watches these processes and their descendants, present and future, from the next collect().
  Result<> watch(const std::set<Pid>& roots);

  // Watches these from now on as outsiders, unless they are watched already.
  Result<> watch_outsiders(const std::set<Pid>& processes);

  // Stops watching these, but not their descendants, from the next collect().
  void release(const std::set<Pid>& processes);

  // Call it once the frame has its processes. It notes there which jobs were over their shares, and
  // divides the next tick among them.
  void share_out(const std::map<Pid, Claimant>& claimants, Frame& frame);
  static Capacity capacity();
  // For a run that watches only what was selected, and so has nobody to share with.
  void widen_capacity();

  // The process that last answered for each filesystem through /dev/fuse, if it is still there.
  std::map<DeviceId, Pid> live_fuse_daemons(const HostDirectories& directories);

  // Whether the last collect() took in processes that were running before they were watched.
  bool has_just_adopted() const { return has_just_adopted_; }
  const bpf_map* threads() const;

  // The programs, if they were loaded with the part that samples Python's stacks. That part's
  // records are given to `on_stack`.
  Result<std::shared_ptr<sched_bpf>> stack_sampler() const;
  std::function<void(std::string_view)> on_stack;

  // Readable when the ring buffer is filling up, and drain() should not wait for the next tick.
  int filling_descriptor() const;
  void drain();

 private:
  friend StartedCollector start_sched(CollectorSetup& setup);
  struct Programs;
  SchedCollector(std::unique_ptr<Programs> programs, HostDirectories directories);

  std::vector<Pid> add_newcomers(const std::set<Pid>& processes, const bpf_map* map,
                                 std::size_t room);
  Result<> attach(bool is_watching);
  Result<std::string> run_iterator();
  Result<> read_file_waits(Frame& frame);

  std::unique_ptr<Programs> programs_;
  HostDirectories directories_;
  JobShares shares_;
  Hooks hooks_;  // on forks and exits
  Hooks switch_hooks_;
  Hooks io_hooks_;
  HookPlan plan_;
  Nanos collected_at_ = 0;
  Frame pending_;
  FileWaitTotals file_waits_;
  std::map<Pid, int> roots_;  // in the kernel's map, with the passes that each has left
  bool has_just_adopted_ = false;
  bool has_new_outsiders_ = false;
  Result<> sees_all_jobs_;
};

// The map of watched threads, for other programs to share; null if sched is not running.
const bpf_map* watched_threads(const CollectorSet& collectors);

}  // namespace whystall
