#pragma once

#include <memory>

#include "collect/net/net_collector.h"

namespace whystall {

// Runs bpf/nfs.bpf.c. It never touches a mount, so a dead server cannot hold it up.
class NfsCollector {
 public:
  static Result<std::unique_ptr<NfsCollector>> start(const NetworkNamespaces& namespaces,
                                                     ConnectionMaps shared);
  ~NfsCollector();

  Result<> collect(Nanos now, bool follow_connections, NodeCounters& into);

 private:
  struct Programs;
  NfsCollector(std::unique_ptr<Programs> programs, const NetworkNamespaces& namespaces);

  std::unique_ptr<Programs> programs_;
  const NetworkNamespaces& namespaces_;
  Hooks hooks_;
  IdleEntries<RpcKey> idle_{300 * kSecond};
};

}  // namespace whystall
