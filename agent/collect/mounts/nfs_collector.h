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

  std::unique_ptr<Programs> programs_;
  const NetworkNamespaces& namespaces_;
  const CollectorSet& others_;
  Hooks hooks_;
  IdleEntries<RpcKey> idle_{300 * kSecond};
};

}  // namespace whystall
