// What tests and benchmarks need of recordings.
//
//   recording slices FILE          prints its finished slices as JSON
//   recording processes FILE       prints all that it keeps of command lines and environments
//   recording stacks FILE          prints its Python stacks, one sample to a line
//   recording waits FILE           prints its finished slices as text, with marks and places
//   recording inflate FILE         prints the bytes of all its blocks, without their compression
//   recording repeat FILE TIMES OUT  plays it over and over, as one longer run
//   recording relocate FILE FROM TO  rewrites it, as if the code in FROM had been in TO
#include "store/recording.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstdio>
#include <map>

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

std::string_view kind_name(WaitKind kind) {
  static const auto names = split(
      "read fault metadata change write sync channel thread thread_exit stranger unanswered socket "
      "timer memory other");
  return names.at(static_cast<std::size_t>(kind));
}

double milliseconds(Nanos time) { return to_seconds(time) * 1000; }

// Such as "loader.py:12:Loader.__iter__ generator phase=1".
std::string call_text(const Stacks& stacks, const Call& call) {
  const Function& function = stacks.functions[call.function];
  return fmt::format("{}:{}:{}{}{}", printable(function.file), call.line, printable(function.name),
                     function.is_generator ? " generator" : "",
                     function.configured == Phase::none
                         ? ""
                         : fmt::format(" phase={}", static_cast<int>(function.configured)));
}

// Times are in seconds from the first frame, and lengths in milliseconds. Calls follow the bars,
// the outermost first.
void print_stacks(const std::vector<Frame>& frames) {
  for (const Frame& frame : frames) {
    if (!frame.stacks) continue;
    const Stacks& stacks = *frame.stacks;
    fmt::print("tick time={:.4f} read={} clocked={}\n", to_seconds(frame.time - frames[0].time),
               fmt::join(stacks.read, ","), fmt::join(stacks.clocked, ","));
    for (const auto& [pid, why] : stacks.unread) fmt::print("unread pid={} | {}\n", pid, why);
    for (const StackSample& sample : stacks.samples) {
      const std::string_view state = sample.sleep      ? kind_name(*sample.sleep)
                                     : sample.ran != 0 ? "running"
                                                       : "preempted";
      fmt::print("sample time={:.4f} tid={} state={} ran={:.3f} place={:x} gc={:d} cut={:d}",
                 to_seconds(sample.time - frames[0].time), sample.tid, state,
                 milliseconds(sample.ran), sample.place, sample.collects_garbage, sample.is_cut);
      for (const Call* call : stacks.outermost_first(sample.call))
        fmt::print(" | {}", call_text(stacks, *call));
      fmt::print("\n");
    }
  }
}

void print_wait(Tid tid, const Wait& wait) {
  std::vector<std::string_view> marks;
  if (wait.has(Mark::gil)) marks.emplace_back("gil");
  if (wait.has(Mark::sends)) marks.emplace_back("sends");
  if (wait.has(Mark::small_write)) marks.emplace_back("small_write");
  fmt::print(
      "  wait tid={} kind={} who={} detail={:x} count={} slept={:.3f} longest={:.3f} delay={:.3f} "
      "marks={} place={:x}\n",
      tid, kind_name(wait.kind), wait.who, wait.detail, wait.count, milliseconds(wait.slept),
      milliseconds(wait.longest), milliseconds(wait.delay), fmt::join(marks, ","),
      wait.place.value_or(0));
}

void print_waits(const std::vector<Frame>& frames) {
  for (const Frame& frame : frames) {
    for (const Slice& slice : frame.slices) {
      fmt::print("slice time={:.4f} tid={} length={:.3f} ran={:.3f} preempted={:.3f}\n",
                 to_seconds(slice.start - frames[0].time), slice.tid,
                 milliseconds(slice.end - slice.start), milliseconds(slice.ran),
                 milliseconds(slice.preempted));
      for (const Wait& wait : slice.waits) print_wait(slice.tid, wait);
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
  if (!frame.stacks) return;
  for (StackSample& sample : frame.stacks->samples) sample.time += by;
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

Result<> relocate(std::vector<Frame> frames, const Recording& recording, const std::string& path,
                  const std::string& from, const std::string& to) {
  auto writer = RecordingWriter::create(path, recording.header());
  if (!writer) return Failure(writer.error());
  for (Frame& frame : frames) {
    if (frame.stacks) {
      for (Function& function : frame.stacks->functions) {
        if (function.file.starts_with(from)) function.file.replace(0, from.size(), to);
      }
    }
    if (auto added = writer->add(frame); !added) return added;
  }
  return writer->finish(recording.traces()).and_then([&] { return writer->publish(); });
}

Result<> print_inflated(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (auto known = read_up_to(file.get(), kSignatureSize).and_then(check_signature); !known)
    return known;
  while (true) {
    const auto block = read_block(file.get());
    if (!block) return Failure(block.error());
    if (!*block) return {};
    const auto content = (*block)->content();
    if (!content) return Failure(content.error());
    std::fwrite(content->data(), 1, content->size(), stdout);
  }
}

Result<> run(const std::vector<std::string>& words) {
  const std::map<std::string, void (*)(const std::vector<Frame>&)> printers{
      {"slices", print_slices},
      {"processes", print_processes},
      {"stacks", print_stacks},
      {"waits", print_waits}};
  if (words.size() == 2 && words[0] == "inflate") return print_inflated(words[1]);
  const bool repeats = words.size() == 4 && words[0] == "repeat" && parse_number<int>(words[2]);
  const bool relocates = words.size() == 4 && words[0] == "relocate";
  if (!repeats && !relocates && (words.size() != 2 || !printers.contains(words[0])))
    return fail(
        ErrorKind::bad_input,
        "usage: recording slices|processes|stacks|waits|inflate FILE | repeat FILE TIMES OUT"
        " | relocate FILE FROM TO");
  auto recording = Recording::open(words[1]);
  if (!recording) return Failure(recording.error());
  return frames_of(*recording).and_then([&](std::vector<Frame>&& frames) -> Result<> {
    if (repeats)
      return repeat(std::move(frames), recording->header(), *parse_number<int>(words[2]), words[3]);
    if (relocates) return relocate(std::move(frames), *recording, words[1], words[2], words[3]);
    printers.at(words[0])(frames);
    return {};
  });
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const auto outcome = run({arguments + 1, arguments + count});
  if (!outcome) std::fprintf(stderr, "%s\n", outcome.error().what.c_str());
  return outcome ? 0 : 1;
}
