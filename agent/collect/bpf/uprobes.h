// Uprobes within one process. libbpf 1.1 knows neither multi-uprobe links nor versioned symbols.
// There are no return probes, since they change the job's stack.
#pragma once

#include <cstdint>
#include <vector>

#include "base/descriptor.h"
#include "base/result.h"
#include "frame/ids.h"

struct bpf_program;

namespace whystall {

struct UprobeSites {
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> cookies;
};

// Removing a probe takes the kernel some 50 ms. Where it can, all of a file's go in one link.
class UprobeAttacher {
 public:
  static Result<UprobeAttacher> detect();

  // Before the program is loaded.
  void prepare(bpf_program* program) const;

  // The probes last as long as what is added to `links`.
  Result<> attach(const bpf_program* program, Pid pid, const Descriptor& file,
                  const UprobeSites& sites, std::vector<Descriptor>& links) const;

 private:
  bool has_multi_links_ = false;
  std::uint32_t perf_type_ = 0;
};

}  // namespace whystall
