#include "collect/cuda/site_code.h"

#include <algorithm>
#include <bit>
#include <span>

namespace whystall {
namespace {

using Bytes = std::span<const std::uint8_t>;

// The kernel runs the file's instruction in place of the job's, so the two must be the same. They
// differ if the job has patched its code, or has mapped another file there since the call.
template <typename Unit>
bool differ_only_by(Unit breakpoint, const SiteFacts& site) {
  using Units = std::array<Unit, sizeof(SiteCode) / sizeof(Unit)>;
  return std::ranges::equal(std::bit_cast<Units>(site.in_file),
                            std::bit_cast<Units>(site.in_memory),
                            [&](Unit in_file, Unit in_memory) {
                              return in_memory == in_file || in_memory == breakpoint;
                            });
}

// The length of the x86 call that the code begins with, or 0. It needs three bytes.
std::size_t length_of_call(Bytes code) {
  if (code[0] == 0xe8) return 5;
  if (code[0] != 0xff || (code[1] >> 3 & 7) != 2) return 0;
  const int mode = code[1] >> 6;
  if (mode == 3) return 2;
  const bool has_index = (code[1] & 7) == 4;
  const int base = code[has_index ? 2 : 1] & 7;
  const std::size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
  return (has_index ? 3 : 2) + displacement;
}

bool follows_call(Bytes code) {
  for (std::size_t length = 2; length <= WS_SITE_REACH; ++length) {
    if (length_of_call(code.subspan(WS_SITE_REACH - length)) == length) return true;
  }
  return false;
}

bool is_prefix(std::uint8_t byte) {
  constexpr std::array<std::uint8_t, 11> kLegacy{0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                                 0x66, 0x67, 0xf0, 0xf2, 0xf3};
  return (byte & 0xf0) == 0x40 || std::ranges::count(kLegacy, byte) > 0;
}

}  // namespace

bool can_probe_on_x86(const SiteFacts& site) {
  if (!differ_only_by<std::uint8_t>(0xcc, site) || !follows_call(site.in_file)) return false;
  Bytes next = Bytes(site.in_file).subspan(WS_SITE_REACH);
  while (!next.empty() && is_prefix(next[0])) next = next.subspan(1);
  if (next.size() < 3) return false;
  // The kernel looks only at the opcode of a VEX, EVEX, XOP or REX2 instruction, and so takes some
  // for jumps.
  constexpr std::array<std::uint8_t, 5> kExtended{0xc4, 0xc5, 0x62, 0x8f, 0xd5};
  if (std::ranges::count(kExtended, next[0]) > 0) return false;
  // It may turn a probe on a long no-op into a call, which writes to the stack.
  if (next[0] == 0x0f && next[1] == 0x1f) return false;
  // It may make a call for the job without telling the shadow stack.
  return !site.has_shadow_stack || length_of_call(next) == 0;
}

// The kernel itself refuses the instructions that it cannot run.
bool can_probe_on_arm64(const SiteFacts& site) {
  using Words = std::array<std::uint32_t, sizeof(SiteCode) / sizeof(std::uint32_t)>;
  const std::uint32_t before = std::bit_cast<Words>(site.in_file)[Words().size() / 2 - 1];
  const bool is_bl = (before & 0xfc000000) == 0x94000000;
  const bool is_blr = (before & 0xfefff000) == 0xd63f0000;  // or one that checks a signature
  return (is_bl || is_blr) && differ_only_by<std::uint32_t>(0xd42000a0, site);
}

}  // namespace whystall
