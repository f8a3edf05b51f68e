#pragma once

#include <map>
#include <memory>

#include "collect/cuda/call_site_probes.h"
#include "frame/gpu.h"

namespace whystall {

// Keeps the probes in one process in step with the libraries that it has mapped. Its maps and its
// files may be on a dead mount, so refresh() can hang.
class ProcessProbes {
 public:
  explicit ProcessProbes(const std::shared_ptr<const ProbedProcess>& process)
      : process_(process), sites_(process) {}

  // Returns how long to rest before the next.
  Nanos refresh();
  CudaProbes state() const;

 private:
  struct Library {
    std::string name;
    std::uint8_t number = 0;
    std::vector<Descriptor> links;
    bool sees_copies = false;
    std::string obstacle;
  };

  bool have_maps_changed(Nanos now);
  void follow_libraries(const std::vector<MappedFile>& mapped);
  Result<> attach(const std::string& link, bool is_program, Library& library) const;
  std::uint8_t free_number() const;

  std::shared_ptr<const ProbedProcess> process_;
  CallSiteProbes sites_;
  bool has_shadow_stack_ = false;
  std::uint64_t code_size_ = 0;
  Nanos next_look_ = 0;
  Nanos next_reading_ = 0;
  Nanos last_probed_at_ = 0;  // a library
  std::map<MappedFile::Id, Library> libraries_;
};

}  // namespace whystall
