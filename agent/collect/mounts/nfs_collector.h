#pragma once

#include <memory>

#include "collect/bpf/idle_entries.h"
#include "collect/bpf/object.h"
#include "host/namespaces.h"
#include "model/node.h"

namespace whystall {

// Runs bpf/nfs.bpf.c. It never touches a mount, so a dead server cannot hold it up.
class NfsCollector {
 public:
  // `connections` is the net collector's map, or null.
  static Result<std::unique_ptr<NfsCollector>> start(const NetworkNamespaces& namespaces,
                                                     const bpf_map* connections);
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
