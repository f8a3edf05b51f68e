#pragma once

#include <string_view>

namespace whystall {

inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace whystall
