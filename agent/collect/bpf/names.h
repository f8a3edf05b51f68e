#pragma once

#include <cstring>
#include <string>

namespace whystall {

// A name from a record, which a race may have left without its terminator.
template <std::size_t Size>
std::string name_in(const char (&field)[Size]) {
  return {field, ::strnlen(field, Size)};
}

}  // namespace whystall
