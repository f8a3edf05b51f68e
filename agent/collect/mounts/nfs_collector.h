#pragma once

#include <memory>

#include "collect/bpf/idle_entries.h"
#include "collect/collector.h"

namespace whystall {

// Runs bpf/nfs.bpf.c. It never touches a mount, so a dead server cannot hold it up.
class NfsCollector final : public Collector {
 public:
  ~NfsCollector() override;

  Result<> collect(Frame& frame) override;

 private:
  friend StartedCollector start_nfs(CollectorSetup& setup);
  struct Programs;
  NfsCollector(std::unique_ptr<Programs> programs, const CollectorSetup& setup);

  // The map has a fixed size, so the entries of mounts and servers that have gone must make room.
  static constexpr Nanos kIdleLimit = 300 * kSecond;

  std::unique_ptr<Programs> programs_;
  const NetworkNamespaces& namespaces_;
  const CollectorSet& others_;
  Hooks hooks_;
  IdleEntries<RpcKey> idle_{kIdleLimit};
};

}  // namespace whystall
