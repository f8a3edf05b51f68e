#pragma once

#include <memory>
#include <vector>

#include "collect/jobs/client_selections.h"
#include "collect/jobs/selector.h"
#include "collect/jobs/watched_processes.h"
#include "collect/mounts/mount_namer.h"
#include "collect/probes/prober.h"
#include "config/settings.h"
#include "frame/frame.h"

namespace whystall {

class BlockCollector;
class CudaCollector;
class Discovery;
class FuseCollector;
class GpuCollector;
class KernelTypes;
class NetCollector;
class NfsCollector;
class RdmaCollector;
class SchedCollector;

enum class Scope { selected_only, selected_and_discovered };

// What becomes of the CUDA collector if the settings do not name it.
enum class CudaUse { always, for_clients };

// Runs every collector and makes a Frame of what they read. A collector fails alone.
class Sampler {
 public:
  // Starts whatever can start; statuses() and check_required() say how that went.
  Sampler(const Settings& settings, Scope scope, CudaUse cuda_use = CudaUse::always);
  ~Sampler();

  const std::vector<CollectorStatus>& statuses() const { return statuses_; }

  // The error of a collector that was asked for by name, or of sched unless it was turned off.
  Result<> check_required() const { return required_; }
  Result<> check_selection();

  // Watches more for a while.
  Result<> add_client(ClientId id, const Selection& selection, ClientTerms terms);
  void remove_client(ClientId id) { clients_.remove(id); }
  const ClientSelections& clients() const { return clients_; }

  Frame sample();

  // Takes over the few settings that can change while the collectors run.
  void reconfigure(const Settings& settings);

  // Attaches the hooks that cost something for each I/O, and only explain a wait for one.
  void trace_io(bool on);

  // Probes these peers, and no others, for the next tick.
  void probe(const std::map<PeerId, Endpoint>& peers) { prober_.aim(peers); }

  // Probes the CUDA calls of these processes, and of no others.
  void trace_cuda(std::set<Pid> trainers);

  // When trouble on an RDMA port makes a sample worth taking early; the far future if none does.
  Nanos news_due() const;

  // Readers of the fast RDMA counters between samples, for any thread.
  std::vector<std::function<RdmaPorts()>> rdma_peepholes() const;

  // Readable when drain() should not wait for the next sample; negative if there is none.
  int filling_descriptor() const;
  void drain();

 private:
  template <typename Start>
  void start(const CollectorInfo& collector, Start try_start);
  void start_cuda(const Result<KernelTypes>& kernel);
  void suit_cuda_to_clients();
  void start_module_collectors(const Result<>& bpf, const std::set<std::string_view>& built_in);
  template <typename Collector>
  void stop_on_error(const CollectorInfo& info, std::unique_ptr<Collector>& collector,
                     const Result<>& outcome);
  // For a collector that works, but not in full.
  void note_limit(const CollectorInfo& collector, const Result<>& check);
  CollectorStatus& status_of(const CollectorInfo& collector);

  void watch_new_jobs(Frame& frame);
  void add_job_context(Frame& frame);
  void add_network(bool has_new_jobs, Frame& frame);
  void add_devices(Frame& frame);
  std::map<DeviceId, Pid> live_fuse_daemons();

  Settings settings_;
  Scope scope_;
  bool cuda_is_for_clients_;
  CgroupLayout cgroups_;
  InvocationReader invocations_;
  Selector selector_;
  ClientSelections clients_;
  WatchedProcesses processes_;
  MountNamer mounts_;
  NetworkNamespaces namespaces_;
  Prober prober_;
  std::unique_ptr<SchedCollector> sched_;
  std::unique_ptr<BlockCollector> block_;
  std::unique_ptr<Discovery> discovery_;
  std::unique_ptr<NetCollector> net_;
  std::unique_ptr<NfsCollector> nfs_;
  std::unique_ptr<FuseCollector> fuse_;
  std::unique_ptr<GpuCollector> gpu_;
  std::unique_ptr<CudaCollector> cuda_;
  std::unique_ptr<RdmaCollector> rdma_;
  std::set<std::string_view> awaited_modules_{kNfsCollector.name, kFuseCollector.name};
  std::vector<CollectorStatus> statuses_;
  Result<> required_;
};

}  // namespace whystall
