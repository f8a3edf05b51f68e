#include <fmt/core.h>

#include "base/files.h"
#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"
#include "checks.h"

namespace gpu_check {
namespace {

using whystall::format_bytes;
using whystall::format_seconds;

// As FASTEST_BYTES_PER_NS in bpf/cuda.bpf.c: a call that takes longer is taken for a staged copy.
constexpr double kFastestLink = 64e9;
// NVML also counts the headers of PCIe's packets.
constexpr double kFewestPcieBytes = 0.8, kMostPcieBytes = 1.4;
// Each stall's loss is wrong by as much as the samples are late. This is about one sample.
constexpr double kMostLag = 0.2;

Path in_proc(whystall::Pid pid) { return Path("/proc") / std::to_string(pid); }

bool holds_uvm(const Path& process) {
  return std::ranges::any_of(whystall::list_directory(process / "fd"), [&](const auto& entry) {
    std::error_code closed;
    return read_symlink(process / "fd" / entry.name, closed).filename() == "nvidia-uvm";
  });
}

void check_exports(Bench& bench, const Json& driver) {
  if (!driver.contains("hands_out_exports"))
    return bench.row(Mark::skip, "driver's exports", "cuGetProcAddress gives no answer");
  bench.row(Mark::seen, "driver's exports",
            driver.at("hands_out_exports")
                ? "yes: a runtime is handed the exported functions, so probes on libcuda see it"
                : "no: a runtime is handed other functions, so only probes on libcudart see it");
}

void check_marks_of_cuda(Bench& bench, const Process& loop) {
  const Path process = in_proc(loop.pid());
  const bool is_held = holds_uvm(process);
  bench.require(is_held, "discovery",
                fmt::format("a CUDA program {} nvidia-uvm open, and NVML alone {}",
                            is_held ? "holds" : "does not hold",
                            holds_uvm("/proc/self") ? "does" : "does not"));
  const bool has_thread =
      std::ranges::any_of(whystall::list_directory(process / "task"), [&](const auto& task) {
        return whystall::read_or_empty(process / "task" / task.name / "comm")
            .starts_with("cuda-Evt");
      });
  bench.require(has_thread, "context",
                fmt::format("it has {} thread named cuda-Evt*", has_thread ? "a" : "no"));
}

void check_calls(Bench& bench, const Json& facts) {
  const double bytes = facts.at("chunk_bytes"), bound = bytes / kFastestLink;
  const double pinned = facts.at("pinned_call"), pageable = facts.at("pageable_call");
  bench.require(pinned < bound && bound < pageable, "pageable calls",
                fmt::format("queuing {} takes {} if pinned and {} if pageable; the bound is {}",
                            format_bytes(bytes), format_seconds(pinned), format_seconds(pageable),
                            format_seconds(bound)));
  bench.row(Mark::seen, "sync",
            fmt::format("a sync is on the CPU for {} of its time",
                        percent(facts.at("cpu_share_of_sync"))));
}

void check_link(Bench& bench, const Figures& figures, Window window) {
  const whystall::PcieLink link = bench.counters().link;
  if (link.bytes_per_second() <= 0)
    return bench.row(Mark::skip, "link", "NVML gives no PCIe link, or copies take another way");
  const double rate = figures.bytes / (figures.copying * window.seconds());
  bench.require(
      rate <= link.bytes_per_second() * (1 + kTolerance), "link",
      fmt::format("pinned copies run at {}/s, and PCIe {}.0 x{} allows {}/s", format_bytes(rate),
                  link.generation, link.width, format_bytes(link.bytes_per_second())));
}

// NVML is read once a second, so the count is timed from one of its changes to another.
struct PcieCount {
  double time = 0;
  std::uint64_t bytes = 0;

  static std::optional<PcieCount> at_next_change(Bench& bench) {
    const auto received = [&] {
      return whystall::value_in(bench.counters().pcie_bytes.named, std::string("receive")).total;
    };
    const std::uint64_t before = received();
    if (!bench.wait_for([&] { return received() != before; }, 3 * kSecond)) return std::nullopt;
    return PcieCount{unix_seconds(), received()};
  }
};

void check_pcie_bytes(Bench& bench, const Process& loop, std::optional<PcieCount> first) {
  if (bench.counters().pcie_bytes.named.empty() || bench.counters().link.width == 0)
    return bench.row(Mark::skip, "PCIe bytes",
                     "NVML does not count them, or copies take another way");
  const auto last = PcieCount::at_next_change(bench);
  if (!first || !last)
    return bench.row(Mark::fail, "PCIe bytes", "NVML's count stands still during copies");
  const double copied = Figures::of(LoopLog::of(loop).steps, {first->time, last->time}).bytes;
  const double share = static_cast<double>(last->bytes - first->bytes) / copied;
  bench.require(
      share >= kFewestPcieBytes && share <= kMostPcieBytes, "PCIe bytes",
      fmt::format("NVML counts {} of the {} copied", percent(share), format_bytes(copied)));
}

// It takes a second process to show whether the list's records have the expected length.
void check_processes(Bench& bench, const Process& loop) {
  std::vector<whystall::Pid> ours{loop.pid()};
  std::unique_ptr<Process> second;
  try {
    second = bench.start_driver_loop("hold");
    ours.push_back(second->pid());
  } catch (const Failed& why) {
    bench.row(Mark::skip, "second process", std::string("it cannot share the GPU: ") + why.what());
  }
  const bool are_listed = bench.wait_for(
      [&] {
        return std::ranges::all_of(ours, [&](whystall::Pid pid) {
          return whystall::value_in(bench.counters().processes, pid) > 0;
        });
      },
      5 * kSecond);
  std::string text = "NVML lists";
  for (const auto& [pid, memory] : bench.counters().processes)
    text += fmt::format(" {} ({})", pid, format_bytes(static_cast<double>(memory)));
  if (bench.counters().processes.empty()) text += " none";
  text += ", and ours are";
  for (const whystall::Pid pid : ours) text += fmt::format(" {}", pid);
  if (!are_listed) text += "; in a container, try --pid=host";
  bench.require(are_listed, "processes", text);
}

void check_copies(Bench& bench) {
  const auto loop = bench.start_driver_loop("copies");
  check_marks_of_cuda(bench, *loop);
  check_calls(bench, LoopLog::of(*loop).facts);
  // The first change may still hold time from before the loop began.
  PcieCount::at_next_change(bench);
  const auto first = PcieCount::at_next_change(bench);
  const Observation seen = bench.observe(*loop);
  if (seen.busy) {
    bench.row(
        Mark::seen, "copy as activity",
        fmt::format("{}: with copies alone, NVML calls the GPU {} busy",
                    *seen.busy > seen.figures.copying / 2 ? "yes" : "no", percent(*seen.busy)));
  } else {
    bench.row(Mark::skip, "copy as activity", "NVML gives no activity");
  }
  check_link(bench, seen.figures, seen.window);
  check_pcie_bytes(bench, *loop, first);
  check_processes(bench, *loop);
}

// The mean difference between NVML and the loop, if NVML is taken to be so many seconds late. The
// loop syncs in each step, so its kernel starts as soon as its batch is copied.
double mismatch(const Bench& bench, const Observation& seen, double lag) {
  constexpr double kSlice = 0.1;
  const int slices = static_cast<int>(seen.window.seconds() / kSlice);
  double total = 0;
  for (int i = 0; i < slices; ++i) {
    const Window slice{seen.window.start + i * kSlice, seen.window.start + (i + 1) * kSlice};
    double busy = 0;
    for (const Step& step : seen.log.steps)
      busy += slice.overlap({step.left + step.copy, step.left + step.copy + step.kernels});
    const auto told = bench.busy_in({slice.start + lag, slice.end + lag});
    total += told ? std::abs(*told - busy / kSlice) : 1;
  }
  return total / slices;
}

void check_pauses(Bench& bench) {
  const auto loop = bench.start_driver_loop("pauses");
  const Observation seen = bench.observe(*loop);
  auto samples = bench.samples_in(seen.window);
  if (!seen.busy || samples.empty()) throw Failed("NVML gives no activity, as under MIG");
  const auto length = [](const whystall::BusySample& sample) { return sample.end - sample.start; };
  std::ranges::sort(samples, {}, length);
  const bool has_buffer = std::ranges::any_of(
      samples, [](const auto& sample) { return sample.busy > 0 && !sample.lags; });
  bench.require(has_buffer, "samples",
                has_buffer
                    ? "NVML's buffer has one for each " +
                          format_seconds(whystall::to_seconds(length(samples[samples.size() / 2])))
                    : "NVML has no buffer, only its current figure");

  // The loop's pauses repeat after more than twice this reach.
  constexpr int kHundredths = 100;
  std::pair<double, double> best{1, 0};
  for (int hundredths = -kHundredths; hundredths <= kHundredths; ++hundredths)
    best = std::min(best, {mismatch(bench, seen, hundredths / 100.0), hundredths / 100.0});
  // Samples of a whole second blur the pauses by nearly this much.
  constexpr double kMostMismatch = 0.35;
  const auto [least, lag] = best;
  bench.require(
      std::abs(lag) <= kMostLag && least <= kMostMismatch, "sample times",
      fmt::format("NVML shows pauses {:+.2f} s after CUDA's events, and then differs by {}", lag,
                  percent(least)));
}

}  // namespace

void check_assumptions(Bench& bench, const Json& driver) {
  check_exports(bench, driver);
  bench.check("copies", [&] { check_copies(bench); });
  bench.check("pauses", [&] { check_pauses(bench); });
}

}  // namespace gpu_check
