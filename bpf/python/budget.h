// Bounds how often a thread's stack is walked.
#pragma once

#include "python/thread.h"

enum { SECOND_NS = 1000000000 };

// A token bucket is kept as the time until which its tokens are spent. A walk that is allowed N
// times a second costs 1/N of a second, and `credit_ns` says how far ahead one may spend.
static __always_inline bool can_afford(__u64 paid_until_ns, __u64 cost_ns, __u64 credit_ns,
                                       __u64 now) {
  return paid_until_ns + cost_ns <= now + credit_ns;
}

static __always_inline void pay(__u64* paid_until_ns, __u64 cost_ns, __u64 now) {
  *paid_until_ns = (*paid_until_ns > now ? *paid_until_ns : now) + cost_ns;
}

// No job is stalled, so scattered places and the threads that are no trainers are worth less.
__u32 is_sparing;

// While sparing, a thread that has been sampled for this many seconds has its places kept longer.
enum { SECONDS_TO_LEARN = 10, SECONDS_KEPT_WHILE_SPARING = 3 };

// The places that were walked are forgotten once a second. Each word holds the tags of the last
// four that fell into it, so two busy places do not keep pushing each other out.
enum { TAG_BITS = 16, TAGS_IN_SET = 4 };

static __always_inline __u16 tag_of(__u32 place) { return place >> TAG_BITS | 1; }

static __always_inline __u64* set_of(struct python_thread* python, __u32 place) {
  return &python->walked_places[place / 2 % PLACE_SETS];
}

static __always_inline bool was_walked(struct python_thread* python, __u32 place, __u64 now) {
  const bool keeps_them = is_sparing && python->times_forgotten > SECONDS_TO_LEARN;
  const __u64 kept_ns = keeps_them ? (__u64)SECONDS_KEPT_WHILE_SPARING * SECOND_NS : SECOND_NS;
  if (now >= python->forgot_places_ns + kept_ns) {
    python->forgot_places_ns = now;
    ++python->times_forgotten;
    __builtin_memset(python->walked_places, 0, sizeof(python->walked_places));
  }
  const __u64 set = *set_of(python, place);
  for (int i = 0; i < TAGS_IN_SET; ++i) {
    if ((__u16)(set >> i * TAG_BITS) == tag_of(place)) return true;
  }
  return false;
}

static __always_inline void note_walked(struct python_thread* python, __u32 place) {
  __u64* set = set_of(python, place);
  *set = *set << TAG_BITS | tag_of(place);
}

// A place that is passed again within this time is not told again, which bounds the rate.
enum { PASSES_APART_US = 3000 };

static __always_inline bool is_new_pass(struct python_thread* python, __u32 place, __u64 now) {
  struct pass* last = &python->passes[place / 2 % RECENT_PASSES];
  const __u32 time = now / 1000;
  if (last->place == place && time - last->time < PASSES_APART_US) return false;
  *last = (struct pass){place, time};
  return true;
}
