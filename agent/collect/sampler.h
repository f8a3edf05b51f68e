#pragma once

#include <vector>

#include "collect/collector_set.h"
#include "collect/jobs/client_selections.h"
#include "collect/jobs/outsiders.h"
#include "collect/jobs/selector.h"
#include "collect/jobs/watched_processes.h"
#include "collect/mounts/mount_namer.h"
#include "collect/mounts/shared_memory_watch.h"
#include "collect/probes/prober.h"
#include "collect/python/pace.h"
#include "config/settings.h"
#include "frame/frame.h"

namespace whystall {

enum class Scope { selected_only, selected_and_discovered };

// What becomes of the CUDA collector if the settings do not name it.
enum class CudaUse { always, for_clients };

// Makes one Frame in each tick: finds the jobs to watch, reads the collectors, and adds what is
// known about the jobs' processes and mounts. It names only the collectors that it has to steer.
class Sampler {
 public:
  // Starts whatever can start; statuses() and check_required() say how that went.
  Sampler(const Settings& settings, Scope scope, CudaUse cuda_use = CudaUse::always);

  std::vector<CollectorStatus> statuses() const { return collectors_.statuses(); }

  // The error of a collector that was asked for by name, or of sched unless it was turned off.
  Result<> check_required() const { return collectors_.check_required(); }
  Result<> check_selection();

  // What the commands that use the agent have selected is watched as well.
  Result<> check_can_serve_clients() const;
  std::set<Pid> watched() const { return processes_.watched(); }
  std::set<Pid> watched_of(const Owner& owner) const { return processes_.watched_of(owner); }
  std::optional<std::string> realm_of(Pid caller) const;  // empty if it is no longer there
  ClientSelections& clients() { return clients_; }
  const ClientSelections& clients() const { return clients_; }

  Frame sample();

  // Takes over the few settings that can change while the collectors run.
  void reconfigure(const Settings& settings);

  // Call it just after sample().
  void follow(const HookPlan& plan);

  // Probes these peers, and no others, for the next tick.
  void probe(const std::map<PeerId, Endpoint>& peers) { prober_.aim(peers); }

  // Watches these processes, each with the job that waits for it, for a while. Returns whether any
  // is new.
  bool watch_outsiders(const std::map<Pid, Claimant>& processes);

  // Probes the CUDA calls of these processes, and of no others.
  void trace_cuda(std::set<Pid> trainers);

  void trace_python(const StackWishes& wishes, SamplingPace pace);

  // When to take an early sample to report new trouble on an RDMA port; the far future if never.
  Nanos news_due() const;

  // Readers of the fast RDMA counters between samples, for any thread.
  std::vector<std::function<RdmaPorts()>> rdma_peepholes() const;

  // Readable when drain() should not wait for the next sample; negative if there is none.
  int filling_descriptor() const;
  void drain();

 private:
  void watch_new_jobs(Nanos now);
  void add_job_context(Frame& frame);

  HostDirectories directories_;
  Scope scope_;
  bool cuda_is_for_clients_;
  CgroupLayout cgroups_;
  InvocationReader invocations_;
  Selector selector_;
  ClientSelections clients_;
  Outsiders outsiders_;
  WatchedProcesses processes_;
  MountNamer mounts_;
  SharedMemoryWatch shared_memory_;
  NetworkNamespaces namespaces_;
  Prober prober_;
  CollectorSet collectors_;
  std::uint64_t skipped_runs_ = 0;
  Nanos count_skipped_runs_at_ = 0;
};

}  // namespace whystall
