// What tests and benchmarks need of recordings.
//
//   recording slices FILE          prints its finished slices as JSON
//   recording processes FILE       prints all that it keeps of command lines and environments
//   recording repeat FILE TIMES OUT  plays it over and over, as one longer run
#include "store/recording.h"

#include <fmt/format.h>

#include <cstdio>

#include "base/text.h"
#include "store/recording_writer.h"

using namespace whystall;

namespace {

Result<std::vector<Frame>> frames_of(Recording& recording) {
  std::vector<Frame> frames;
  while (true) {
    auto frame = recording.next();
    if (!frame) return Failure(frame.error());
    if (!*frame) return frames;
    frames.push_back(std::move(**frame));
  }
}

void print_slices(const std::vector<Frame>& frames) {
  std::vector<std::string> slices;
  for (const Frame& frame : frames) {
    for (const Slice& slice : frame.slices) {
      std::vector<std::string> waits;
      waits.reserve(slice.waits.size());
      for (const Wait& wait : slice.waits)
        waits.push_back(fmt::format(R"({{"who":{},"count":{},"away":{}}})", wait.who, wait.count,
                                    wait.slept + wait.delay));
      slices.push_back(fmt::format(
          R"({{"tid":{},"start":{},"end":{},"ran":{},"preempted":{},"waits":[{}]}})", slice.tid,
          slice.start, slice.end, slice.ran, slice.preempted, fmt::join(waits, ",")));
    }
  }
  fmt::print(R"({{"lost_events":{},"slices":[{}]}})"
             "\n",
             frames.back().node.lost_events, fmt::join(slices, ",\n"));
}

void print_processes(const std::vector<Frame>& frames) {
  for (const Frame& frame : frames) {
    for (const auto& [pid, facts] : frame.processes) {
      fmt::print("{} {} {}\n", pid, facts.command, facts.job_key);
      for (const auto& [name, value] : facts.environment) fmt::print("  {}={}\n", name, value);
    }
  }
}

void shift(Frame& frame, Nanos by) {
  frame.time += by;
  frame.unix_time += by;
  for (auto* slices : {&frame.slices, &frame.unfinished}) {
    for (Slice& slice : *slices) {
      slice.start += by;
      slice.end += by;
    }
  }
}

// Each block is packed by itself, so repetition does not make the file any smaller. Counters fall
// back at each seam, which reads as a restart.
Result<> repeat(std::vector<Frame> frames, RecordingHeader header, int times,
                const std::string& path) {
  header.focus = kAllTime;
  auto writer = RecordingWriter::create(path, header);
  if (!writer) return Failure(writer.error());
  const Nanos length = frames.back().time - frames.front().time;
  for (int round = 0; round < times; ++round) {
    for (Frame& frame : frames) {
      if (round == 0 || &frame != frames.data()) {
        if (auto added = writer->add(frame); !added) return added;
      }
      shift(frame, length);
    }
  }
  return writer->finish({}).and_then([&] { return writer->publish(); });
}

Result<> run(const std::vector<std::string>& words) {
  const bool repeats = words.size() == 4 && words[0] == "repeat" && parse_number<int>(words[2]);
  if (!repeats && (words.size() != 2 || (words[0] != "slices" && words[0] != "processes")))
    return fail(ErrorKind::bad_input,
                "usage: recording slices|processes FILE | repeat FILE TIMES OUT");
  auto recording = Recording::open(words[1]);
  if (!recording) return Failure(recording.error());
  return frames_of(*recording).and_then([&](std::vector<Frame>&& frames) -> Result<> {
    if (repeats)
      return repeat(std::move(frames), recording->header(), *parse_number<int>(words[2]), words[3]);
    words[0] == "slices" ? print_slices(frames) : print_processes(frames);
    return {};
  });
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const auto outcome = run({arguments + 1, arguments + count});
  if (!outcome) std::fprintf(stderr, "%s\n", outcome.error().what.c_str());
  return outcome ? 0 : 1;
}
