#pragma once

#include <array>

#include "collect/cuda/probe_kit.h"
#include "host/mappings.h"

namespace whystall {

// The probes at the places to which one process's calls return, as bpf/cuda/call_sites.h reports
// them. They are set for that process alone, so no other that maps the same file has a breakpoint.
class CallSiteProbes {
 public:
  explicit CallSiteProbes(std::shared_ptr<const ProbedProcess> process)
      : process_(std::move(process)) {}

  bool has_new_sites() const;

  // Probes the new sites, and forgets those whose code has gone. It reads the job's files.
  void follow(const std::vector<MappedFile>& mappings, bool has_shadow_stack, Nanos now);

  // Takes the probes off the sites that would slow the job, and lets refused ones be tried again.
  void review(Nanos now);

 private:
  struct Site {
    std::uint64_t address = 0;  // 0 if there is none
    MappedFile::Id file;
    std::uint64_t origin = 0;
    std::vector<Descriptor> links;  // none if it was refused
    Nanos refused_until = 0;
  };

  void add(const ws_new_site& seen, const std::vector<MappedFile>& mappings, bool has_shadow_stack,
           Nanos now);
  void free_unused(Nanos now);
  void replace(std::size_t number, Site site);

  std::shared_ptr<const ProbedProcess> process_;
  std::array<Site, WS_CALL_SITES> sites_;
  Nanos reviewed_at_ = 0;
  Nanos swept_at_ = 0;
};

}  // namespace whystall
