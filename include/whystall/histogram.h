// The latency histogram. Upper edges are inclusive and fall on powers of two of a second, so they
// map exactly onto Prometheus buckets; each octave has eight linear steps for percentiles.
//
// Bucket 0 holds everything up to 2^-20 s, and the last one everything above 2^7 s.
#pragma once

#include "whystall/abi.h"

enum {
  WS_HISTOGRAM_MIN_EXPONENT = -20,
  WS_HISTOGRAM_OCTAVES = 27,
  WS_HISTOGRAM_STEPS = 8,
  WS_HISTOGRAM_BUCKETS = WS_HISTOGRAM_OCTAVES * WS_HISTOGRAM_STEPS + 2,
};

struct ws_histogram {
  __u64 sum_ns;
  __u64 counts[WS_HISTOGRAM_BUCKETS];
};
WS_ASSERT_SIZE(struct ws_histogram, 1752);

// Branch-free, so that the verifier has one path to follow.
static inline __attribute__((always_inline)) __u64 ws_floor_log2(__u64 value) {
  __u64 result = 0;
  for (__u64 width = 16; width > 0; width >>= 1) {
    const __u64 shift = ((0 - (value >> width)) >> 63) * width;
    value >>= shift;
    result += shift;
  }
  return result;
}

static inline __attribute__((always_inline)) __u64 ws_histogram_bucket(__u64 ns) {
  if (ns <= (1000000000 >> -WS_HISTOGRAM_MIN_EXPONENT)) return 0;
  if (ns > 128000000000ULL) return WS_HISTOGRAM_BUCKETS - 1;
  // In units of 2^-23 s, the narrowest step: 2^23 / 10^9 is 2^14 / 5^9. Rounding up and taking one
  // off makes the upper edge inclusive.
  const __u64 units = ((ns << 14) + 1953124) / 1953125;
  const __u64 octave = ws_floor_log2(units - 1) - 3;
  return 1 + octave * WS_HISTOGRAM_STEPS + (((units - 1) >> octave) & (WS_HISTOGRAM_STEPS - 1));
}
