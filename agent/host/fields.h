// The small formats that /proc, /sys and cgroups share.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "frame/ids.h"

namespace whystall {

// The number after `key` on a line such as "nr_periods 12" or "Tgid:\t12".
std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key);

// The first word of a file, if it is a number.
std::optional<std::uint64_t> read_number(const std::string& path);

// "259:3"
std::optional<DeviceId> parse_device(std::string_view text);

}  // namespace whystall
