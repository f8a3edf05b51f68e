#include "collect/sched/records.h"

#include <gtest/gtest.h>

#include "support/fixtures.h"
#include "whystall/sched.h"

namespace whystall {
namespace {

template <typename Record>
std::string_view bytes_of(const Record& record, std::size_t size = sizeof(Record)) {
  return {reinterpret_cast<const char*>(&record), size};
}

TEST(Records, ASliceCarriesOnlyTheWaitsInUse) {
  const ws_wait wait{.kind = WS_WAIT_SYNC, .count = 2, .slept_ns = 60, .delay_ns = 10};
  const ws_slice raw{WS_RECORD_SLICE, 1, 7, 100, 200, 30, 0, {wait}};
  Frame frame;
  add_record(bytes_of(raw, offsetof(ws_slice, waits) + sizeof(ws_wait)), frame);
  ASSERT_EQ(frame.slices.at(0).waits.size(), 1U);
  EXPECT_EQ(frame.slices[0].waits[0].kind, WaitKind::sync);
  EXPECT_EQ(frame.slices[0].waits[0].delay, 10);
}

TEST(Records, ASleepInProgressBecomesASliceUpToNow) {
  ws_snapshot raw{.phase = WS_PHASE_SLEEPING, .phase_since_ns = 150};
  raw.task.seen_ns = 900;
  raw.slice.start_ns = 100;
  raw.slice.run_ns = 50;
  Frame frame;
  add_snapshots(bytes_of(raw), frame);
  ASSERT_EQ(frame.unfinished.size(), 2U);
  EXPECT_EQ(frame.unfinished[0].end, 150);
  EXPECT_EQ(frame.unfinished[1].waits.at(0).slept, 750);
}

TEST(Records, AnyBytesDecodeWithinBounds) {
  RandomText random;
  Frame frame;
  for (int i = 0; i < 2000; ++i)
    add_record(std::string(2 * random.below(2), '\0') + random.bytes(400), frame);
  ASSERT_FALSE(frame.slices.empty() || frame.threads.empty());
  for (const Slice& slice : frame.slices)
    ASSERT_LE(slice.waits.size(), std::size_t{WS_SLICE_WAITS});
  for (const ThreadSample& thread : frame.threads)
    ASSERT_LE(thread.name.size(), std::size_t{WS_NAME_SIZE});
}

}  // namespace
}  // namespace whystall
