#pragma once

#include <cstdint>
#include <span>

namespace whystall {

// Sets the ws_call of each system call of this architecture, by its number.
void fill_call_table(std::span<std::uint8_t> table);

}  // namespace whystall
