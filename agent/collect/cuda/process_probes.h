#pragma once

#include <map>
#include <memory>

#include "collect/bpf/uprobes.h"
#include "collect/cuda/return_safety.h"
#include "frame/gpu.h"
#include "host/directories.h"
#include "host/mappings.h"

namespace whystall {

// What every probing thread needs. It is shared, since those threads can outlive the collector.
struct ProbeKit {
  HostDirectories directories;
  UprobeAttacher attacher;
  ReturnSafety safety;
  bool times_calls = true;
  Descriptor on_entry;
  Descriptor on_return;
};

// Keeps the probes in one process in step with the libraries that it has mapped. Its maps and its
// files may be on a dead mount, so refresh() can hang.
class ProcessProbes {
 public:
  ProcessProbes(std::shared_ptr<const ProbeKit> kit, Pid pid) : kit_(std::move(kit)), pid_(pid) {}

  void refresh();
  CudaProbes state() const;

 private:
  struct Library {
    std::string name;
    std::uint8_t number = 0;
    std::vector<Descriptor> links;
    bool sees_copies = false;
    std::string obstacle;
  };

  void follow_maps();
  Result<> attach(const std::string& link, bool is_program, Library& library) const;
  std::uint8_t free_number() const;

  std::shared_ptr<const ProbeKit> kit_;
  Pid pid_;
  std::string untimed_because_;
  std::uint64_t code_size_ = 0;
  Nanos next_reading_ = 0;
  std::map<MappedFile::Id, Library> libraries_;
};

}  // namespace whystall
