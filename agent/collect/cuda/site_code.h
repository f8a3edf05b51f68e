// Whether a probe may go where a call returns. The address comes from a job's stack, and a
// breakpoint within an instruction, or on one that the kernel runs wrongly, would corrupt the job.
#pragma once

#include <array>
#include <cstdint>

#include "whystall/cuda.h"

namespace whystall {

// On both sides of a return address, which is at WS_SITE_REACH.
using SiteCode = std::array<std::uint8_t, sizeof(ws_new_site::code)>;

struct SiteFacts {
  SiteCode in_file{};
  SiteCode in_memory{};  // when the call was made
  bool has_shadow_stack = false;
};

bool can_probe_on_x86(const SiteFacts& site);
bool can_probe_on_arm64(const SiteFacts& site);

inline bool can_probe(const SiteFacts& site) {
#if defined(__x86_64__)
  return can_probe_on_x86(site);
#else
  return can_probe_on_arm64(site);
#endif
}

}  // namespace whystall
