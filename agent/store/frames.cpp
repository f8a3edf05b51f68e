#include "store/frames.h"

#include <set>

#include "base/units.h"
#include "store/patch.h"

namespace whystall {
namespace {

using patch::Part;

static_assert(patch::required_values<Frame>() == 346,
              "format 1 is closed: leave the number in FIELDS alone, and make the field optional");

// A key frame is larger than the others, but a seek must decode every frame since the last one.
constexpr std::size_t kFramesPerKey = 30;
// The memory that a file may make its reader use: once for each frame's news, and once for the
// growth of the state from one key frame to the next.
constexpr std::size_t kRoomForFrame = std::size_t{64} << 20;
// Well under the limit for a block, since compression can make its input larger.
constexpr std::size_t kLargestFrame = kLargestBlock / 2;

template <Part kPart>
void copy_part(const Frame& from, Frame& to) {
  fields::for_each_stored<Frame, kPart>(
      [&](auto field) { to.*field.kMember = from.*field.kMember; });
}

// A time is stored as its difference from a predicted one, which keeps it short. Numbers in a file
// may be anything, so this arithmetic wraps and never overflows.
Nanos plus(Nanos a, Nanos b) {
  return static_cast<Nanos>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

Nanos minus(Nanos a, Nanos b) {
  return static_cast<Nanos>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}

enum class Form { relative, absolute };

// An item usually starts where the one before it ended, which is `reached`. In relative form,
// `start` is the gap since then, and `end` is the item's length.
void convert_span(auto& item, Nanos& reached, Form to) {
  const Nanos start = to == Form::relative ? item.start : plus(item.start, reached);
  const Nanos end = to == Form::relative ? item.end : plus(item.end, start);
  item.start = to == Form::relative ? minus(start, reached) : start;
  item.end = to == Form::relative ? minus(end, start) : end;
  reached = end;
}

// Replaces `ran` and each `longest` by a remainder that is usually 0: a slice's parts add up to its
// length, and a single sleep is also the longest. Doing it twice restores the slice.
void swap_with_remainders(Slice& relative) {
  Nanos others = relative.preempted;
  for (Wait& wait : relative.waits) {
    others = plus(others, plus(wait.slept, wait.delay));
    wait.longest = minus(wait.slept, wait.longest);
  }
  relative.ran = minus(minus(relative.end, others), relative.ran);
}

void convert_news(Frame& frame, Form to) {
  std::map<Tid, Nanos> reached;
  for (auto* slices : {&frame.slices, &frame.unfinished}) {
    for (Slice& slice : *slices) {
      if (to == Form::absolute) swap_with_remainders(slice);
      convert_span(slice, reached.try_emplace(slice.tid, frame.time).first->second, to);
      if (to == Form::relative) swap_with_remainders(slice);
    }
  }
  if (frame.stacks) {
    for (StackSample& sample : frame.stacks->samples)
      sample.time = (to == Form::relative ? minus : plus)(sample.time, frame.time);
  }
  const auto convert_series = [&](auto& table) {
    for (auto& [key, samples] : table) {
      Nanos series_reached = frame.time;
      for (auto& sample : samples) convert_span(sample, series_reached, to);
    }
  };
  convert_series(frame.gpu_activity);
  convert_series(frame.rdma_samples);
}

bool has_real_times(const Frame& frame) {
  bool real = true;
  const auto check = [&](auto... times) { real = real && (is_time(times) && ...); };
  check(frame.time);
  for (const ThreadSample& thread : frame.threads)
    check(thread.started, thread.exited, thread.asleep_since.value_or(0));
  for (const auto* slices : {&frame.slices, &frame.unfinished}) {
    for (const Slice& slice : *slices) {
      check(slice.start, slice.end, slice.ran, slice.preempted);
      for (const Wait& wait : slice.waits) check(wait.slept, wait.longest, wait.delay);
    }
  }
  const auto check_series = [&](const auto& table) {
    for (const auto& [key, samples] : table) {
      for (const auto& sample : samples) check(sample.start, sample.end);
    }
  };
  check_series(frame.gpu_activity);
  check_series(frame.rdma_samples);
  return real;
}

}  // namespace

Result<Block> FramePacker::pack(const Frame& frame) {
  std::set<Pid> present;
  for (const ThreadSample& thread : frame.threads) present.insert(thread.pid);
  std::erase_if(known_.processes, [&](const auto& old) { return !present.contains(old.first); });
  for (const auto& [pid, facts] : frame.processes) known_.processes[pid] = facts;
  for (const auto& [id, mount] : frame.mounts) known_.mounts[id] = mount;

  const bool is_key = until_key_ == 0;
  Frame news{.time = frame.time};
  copy_part<Part::news>(frame, news);
  if (is_key) {
    news.processes = known_.processes;
    news.mounts = known_.mounts;
  }
  convert_news(news, Form::relative);

  const Frame blank;
  patch::Writer writer;
  writer.put_part<Part::state>(is_key ? blank : known_, frame);
  writer.put_part<Part::news>(blank, news);
  if (writer.bytes.size() > kLargestFrame) {
    start_afresh();
    return fail(ErrorKind::failed,
                "one tick is too large to store, at over " + format_bytes(kLargestFrame),
                "watch fewer jobs");
  }
  copy_part<Part::state>(frame, known_);
  until_key_ = (is_key ? kFramesPerKey : until_key_) - 1;
  return Block::pack(is_key ? BlockKind::key_frame : BlockKind::frame, writer.bytes, frame.time);
}

Result<Frame> FrameUnpacker::unpack(const Block& block) {
  if (block.kind == BlockKind::key_frame) {
    state_ = {};
    room_for_state_ = kRoomForFrame;
  } else if (block.kind != BlockKind::frame || state_.time == 0) {
    return damaged("a block is out of place");
  }
  const auto content = block.content();
  if (!content) return Failure(content.error());

  patch::Reader reader(*content);
  reader.room = room_for_state_;
  reader.apply_part<Part::state>(state_);
  room_for_state_ = std::exchange(reader.room, kRoomForFrame);
  Frame frame = state_;
  reader.apply_part<Part::news>(frame);
  convert_news(frame, Form::absolute);

  if (reader.lacked_room()) {
    return fail(ErrorKind::bad_input,
                "has a frame that inflates past the limit of " + format_bytes(kRoomForFrame),
                "record fewer jobs at a time");
  }
  if (!reader.is_sound() || frame.time != block.time || !has_real_times(frame) ||
      (frame.stacks && !frame.stacks->is_sound()))
    return damaged("a frame makes no sense");
  return frame;
}

}  // namespace whystall
