// Compares names with literals.
#pragma once

#include "lib/kernel.h"

#define STARTS_WITH(name, literal) starts_with(name, literal, sizeof(literal) - 1)
#define EQUALS(name, literal) starts_with(name, literal, sizeof(literal))

static __always_inline bool starts_with(const char* name, const char* prefix, int length) {
  int difference = 0;
#pragma unroll
  for (int i = 0; i < length; ++i) difference |= name[i] ^ prefix[i];
  return !difference;
}
