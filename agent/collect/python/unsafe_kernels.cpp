#include "collect/python/unsafe_kernels.h"

#include <array>

#include "base/text.h"

namespace whystall {
namespace {

using KernelVersion = std::array<int, 3>;

KernelVersion leading_version(std::string_view text) {
  const auto parts = split(text.substr(0, text.find_first_not_of("0123456789.")), ".");
  KernelVersion version{};
  for (std::size_t i = 0; i < std::min(parts.size(), version.size()); ++i)
    version[i] = parse_number<int>(parts[i]).value_or(0);
  return version;
}

}  // namespace

bool may_hang_on_user_reads(std::string_view release, std::string_view version) {
  // Debian's release is always 6.1.0 or the like, and the true one follows its name in the version.
  constexpr std::string_view kDebian = "Debian ";
  const std::size_t debian = version.find(kDebian);
  const KernelVersion kernel = leading_version(
      debian == std::string_view::npos ? release : version.substr(debian + kDebian.size()));
  const auto is_in = [&](KernelVersion first, KernelVersion mended) {
    return first <= kernel && kernel < mended;
  };
  return is_in({5, 19, 0}, {6, 1, 36}) || is_in({6, 2, 0}, {6, 3, 10});
}

}  // namespace whystall
