#pragma once

#include <memory>
#include <vector>

#include "collect/jobs/process_collector.h"
#include "collect/jobs/selector.h"
#include "collect/mounts/mount_collector.h"
#include "config/settings.h"
#include "model/frame.h"
#include "probe/prober.h"

namespace whystall {

class BlockCollector;
class Discovery;
class FuseCollector;
class NetCollector;
class NfsCollector;
class SchedCollector;

enum class Scope { selected_only, selected_and_discovered };

// Runs every collector and makes a Frame of what they read. A collector fails alone.
class Sampler {
 public:
  // Starts whatever can start; statuses() and check_required() say how that went.
  Sampler(const Settings& settings, Scope scope);
  ~Sampler();

  const std::vector<CollectorStatus>& statuses() const { return statuses_; }

  // The error of a collector that was asked for by name, or of sched unless it was turned off.
  Result<> check_required() const { return required_; }
  Result<> check_selection();

  Frame sample();

  // Attaches the hooks that cost something for each I/O, and only explain a wait for one.
  void trace_io(bool on);

  // Probes these peers, and no others, for the next tick.
  void probe(const std::map<PeerId, Endpoint>& peers) { prober_.aim(peers); }

  // Readable when drain() should not wait for the next sample; negative if there is none.
  int filling_descriptor() const;
  void drain();

 private:
  template <typename Start>
  void start(const CollectorInfo& collector, Start try_start);
  void start_module_collectors(const Result<>& bpf, const std::set<std::string_view>& built_in);
  template <typename Collector>
  void stop_on_error(const CollectorInfo& info, std::unique_ptr<Collector>& collector,
                     const Result<>& outcome);
  CollectorStatus& status_of(const CollectorInfo& collector);

  void watch_new_jobs(Frame& frame);
  void add_job_context(Frame& frame);
  void add_network(bool has_new_jobs, Frame& frame);
  std::map<DeviceId, Pid> live_fuse_daemons();

  Settings settings_;
  Scope scope_;
  CgroupLayout cgroups_;
  InvocationReader invocations_;
  Selector selector_;
  ProcessCollector processes_;
  MountCollector mounts_;
  NetworkNamespaces namespaces_;
  Prober prober_;
  std::unique_ptr<SchedCollector> sched_;
  std::unique_ptr<BlockCollector> block_;
  std::unique_ptr<Discovery> discovery_;
  std::unique_ptr<NetCollector> net_;
  std::unique_ptr<NfsCollector> nfs_;
  std::unique_ptr<FuseCollector> fuse_;
  std::set<std::string_view> awaited_modules_{kNfsCollector.name, kFuseCollector.name};
  std::vector<CollectorStatus> statuses_;
  Result<> required_;
};

}  // namespace whystall
