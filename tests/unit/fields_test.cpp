// How the description of a field decides its subtraction and addition.
#include <gtest/gtest.h>

#include "frame/arithmetic.h"
#include "frame/frame.h"

namespace whystall {

// FIELDS needs these types to have linkage, so they are outside the unnamed namespace.

struct Queue {
  std::string name;
  std::uint64_t served = 0;
  std::optional<std::uint64_t> refused;
  std::optional<std::uint64_t> depth;
  std::optional<Nanos> longest;
};
FIELDS(Queue, 2, Label<&T::name>, Counter<&T::served>, Counter<&T::refused>, Gauge<&T::depth>,
       Highest<&T::longest>)

using QueueTable = std::map<int, Queue>;

struct Queues {
  std::optional<QueueTable> ours;
  std::optional<QueueTable> kernels;
};
FIELDS(Queues, 0, TableFromZero<&T::ours>, TableWithPast<&T::kernels>)

namespace {

// The check behind "a member has no description", which no test that compiles can reach.
static_assert(fields::kHasMembers<Queue, 5>);
static_assert(!fields::kHasMembers<Queue, 4> && !fields::kHasMembers<Queue, 6>);
static_assert(!fields::later_are_optional<0, fields::Counter<&Queue::served>>());

template <typename T>
T minus(T later, const T& earlier) {
  fields::subtract(later, earlier);
  return later;
}

template <typename T>
T plus(T total, const T& later) {
  fields::add(total, later);
  return total;
}

TEST(Fields, OnlyCountersAreSubtractedAndAPeriodKeepsTheLatestOrTheHighestOfTheRest) {
  const Queue earlier{"old", 10, 1, 8, 50};
  const Queue later{"new", 14, 3, 2, 20};
  const auto values = [](const Queue& queue) {
    return std::tuple(queue.name, queue.served, *queue.refused, *queue.depth, *queue.longest);
  };
  EXPECT_EQ(values(minus(later, earlier)), values({"new", 4, 2, 2, 20}));
  EXPECT_EQ(values(plus(earlier, later)), values({"new", 24, 4, 2, 50}));
}

TEST(Fields, AChangeIsAbsentUnlessBothReadingsWereMade) {
  const Queue measured{.refused = 900};
  EXPECT_EQ(minus(measured, {}).refused, std::nullopt);
  EXPECT_EQ(minus({}, measured).refused, std::nullopt);
  EXPECT_EQ(minus(measured, measured).refused, 0);
}

TEST(Fields, ASumIsAbsentOnlyIfNothingWasMeasured) {
  const Queue measured{.refused = 3};
  EXPECT_EQ(plus(Queue(), {}).refused, std::nullopt);
  EXPECT_EQ(plus({}, measured).refused, 3);
  EXPECT_EQ(plus(measured, {}).refused, 3);
}

TEST(Fields, ALaterTableKeepsItsRuleForNewEntries) {
  const QueueTable table{{1, {.served = 5, .refused = 2}}, {2, {.served = 1}}};
  const Queues change = minus(Queues{table, table}, {QueueTable(), QueueTable()});
  EXPECT_EQ(change.ours->at(1).refused, 2);
  EXPECT_EQ(change.kernels->at(1).served, 0);
  EXPECT_EQ(change.kernels->at(1).refused, 0);
  EXPECT_EQ(change.kernels->at(2).refused, std::nullopt);
  EXPECT_EQ(plus(change, change).ours->at(1).served, 10);
  EXPECT_FALSE(minus(Queues(), {}).ours);
}

TEST(Fields, WhatCoversOneTickIsAddedUpAndNeverSubtracted) {
  NodeCounters tick;
  tick.cpu_rivals[7].sightings = 2;
  tick.bursts[{.is_dip = true}] = {.count = 1, .longest = 9, .peak = 4};
  tick.remote.peers[1].silence = {30};
  tick.remote.fuse_daemons[1] = 77;
  tick.io_limits.resize(1);
  NodeCounters total = change_between(tick, tick);

  tick.bursts.begin()->second = {.count = 1, .longest = 3, .peak = 6};
  tick.remote.peers[1].silence = {20};
  tick.io_limits.clear();
  append(total, tick);
  const Bursts& dips = total.bursts.begin()->second;
  EXPECT_EQ(std::tuple(dips.count, dips.longest, dips.peak), std::tuple(2U, 9, 4));
  EXPECT_EQ(total.cpu_rivals[7].sightings, 4);
  EXPECT_EQ(total.remote.peers[1].silence.value, 30);
  EXPECT_EQ(total.remote.fuse_daemons[1], 77);
  EXPECT_EQ(total.io_limits.size(), 1);
}

// Counts, in T and all that it holds, the later fields that a recording without them would fill.
template <typename T>
int later_fields_with_a_value() {
  int count = 0;
  if constexpr (fields::Described<T>) {
    fields::for_each<T>([&]<typename Field>(Field) {
      if constexpr (Field::kPart != fields::Part::none) {
        if constexpr (Field::kIsLater) count += (T{}.*Field::kMember).has_value() ? 1 : 0;
        count += later_fields_with_a_value<typename Field::Value>();
      }
    });
  } else if constexpr (requires { typename T::mapped_type; }) {
    count += later_fields_with_a_value<typename T::key_type>();
    count += later_fields_with_a_value<typename T::mapped_type>();
  } else if constexpr (requires { typename T::value_type; }) {
    count += later_fields_with_a_value<typename T::value_type>();
  }
  return count;
}

struct Careless {
  std::optional<int> later = 0;
};
FIELDS(Careless, 0, Counter<&T::later>)

TEST(Fields, NoLaterFieldStartsWithAValue) {
  EXPECT_EQ((later_fields_with_a_value<std::map<int, std::vector<Careless>>>()), 1);
  EXPECT_EQ(later_fields_with_a_value<Frame>(), 0);
}

}  // namespace
}  // namespace whystall
