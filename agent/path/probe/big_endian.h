#pragma once

#include <cstdint>
#include <span>

namespace whystall {

template <typename Number>
Number big_endian_at(std::span<const std::uint8_t> bytes, std::size_t offset) {
  Number value = 0;
  for (const std::uint8_t byte : bytes.subspan(offset, sizeof(Number)))
    value = static_cast<Number>(value << 8 | byte);
  return value;
}

template <typename Number>
void put_big_endian(Number value, std::span<std::uint8_t> bytes, std::size_t offset) {
  for (std::size_t i = sizeof(Number); i-- > 0; value >>= 8)
    bytes[offset + i] = static_cast<std::uint8_t>(value);
}

}  // namespace whystall
