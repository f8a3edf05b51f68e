#include "bench.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gpu_check {
namespace {

using whystall::kMillisecond;
using whystall::monotonic_now;

constexpr Nanos kAllChecks = 480 * kSecond;
constexpr Nanos kLeastForACheck = 30 * kSecond;  // beside its window
constexpr Nanos kLookEvery = 100 * kMillisecond;
constexpr Nanos kSettle = 1500 * kMillisecond;
// NVML's samples, and the events of queued steps, come this late.
constexpr Nanos kLateSamples = 1200 * kMillisecond;
// For what should take a moment. A driver without persistence mode is slow to start.
constexpr Nanos kPatience = 40 * kSecond;
constexpr double kFewestSteps = 5;

constexpr std::array<std::string_view, 4> kMarks{"pass", "FAIL", "skip", "seen"};

}  // namespace

double unix_seconds() { return whystall::to_seconds(whystall::unix_now()); }
std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

Bench::Bench(Plan plan, whystall::Signals signals)
    : plan_(std::move(plan)),
      signals_(std::move(signals)),
      deadline_(monotonic_now() + kAllChecks),
      unix_offset_(whystall::unix_now() - monotonic_now()) {}

bool Bench::wants(const std::string& name) const {
  return plan_.only.empty() || whystall::matches_any(name, plan_.only);
}

void Bench::check(const std::string& name, const std::function<void()>& body) {
  if (!wants(name)) return;
  try {
    if (monotonic_now() + plan_.window + kLeastForACheck > deadline_)
      throw Skipped("no time is left; run it with --only " + name);
    body();
  } catch (const Skipped& why) {
    row(Mark::skip, name, why.what());
  } catch (const std::exception& why) {
    row(Mark::fail, name, why.what());
  }
}

void Bench::say(const std::string& line) {
  if (!table_.is_open()) table_.open(plan_.results / "table.txt");
  const std::string text = whystall::printable(line) + "\n";
  table_ << text << std::flush;
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

void Bench::row(Mark mark, std::string_view name, std::string_view text) {
  const auto index = static_cast<std::size_t>(mark);
  ++counts_.at(index);
  say(fmt::format("{}  {:17} {}", kMarks.at(index), name, text));
}

void Bench::require(bool holds, std::string_view name, std::string_view text) {
  row(holds ? Mark::pass : Mark::fail, name, text);
}

bool Bench::wait_for(const std::function<bool()>& condition, Nanos patience) {
  const Nanos end = std::min(monotonic_now() + patience, deadline_);
  while (true) {
    if (signals_.take()) throw Interrupted();
    read_nvml();
    if (condition()) return true;
    if (monotonic_now() >= end) return false;
    pollfd watched{signals_.descriptor(), POLLIN, 0};
    whystall::poll_until({&watched, 1}, std::min(monotonic_now() + kLookEvery, end));
  }
}

void Bench::wait(Nanos time) {
  wait_for([] { return false; }, time);
}

void Bench::keep_errors(const Process& process, const std::string& name) {
  const std::string errors = process.errors();
  if (errors.empty()) return;
  if (!log_.is_open()) log_.open(plan_.results / "log.txt");
  log_ << "== " << name << "\n" << errors << std::flush;
}

std::unique_ptr<Process> Bench::start(Command command, const std::string& name, Nanos patience) {
  auto loop = std::make_unique<Process>(std::move(command), plan_.scratch / name);
  wait_for([&] { return loop->has_ended() || LoopLog::of(*loop).facts.contains("ready"); },
           patience);
  const Json facts = LoopLog::of(*loop).facts;
  if (facts.contains("ready")) return loop;
  keep_errors(*loop, name);
  if (facts.contains("skip")) throw Skipped(facts.at("skip").get<std::string>());
  throw Failed(loop->complaint());
}

std::unique_ptr<Process> Bench::start_driver_loop(const std::string& mode) {
  return start({plan_.programs / "driver-loop", mode}, "driver_" + mode, kPatience);
}

Json Bench::ask_whystall(const Command& arguments, const std::string& name) {
  // Each read of an RDMA card's counters is a command to its firmware, and they are not needed.
  Command command{plan_.programs / "whystall"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(), {"--json", "--no-collector.rdma"});
  const Process whystall(std::move(command), plan_.scratch / name);
  wait_for([&] { return whystall.has_ended(); }, plan_.window + kPatience);
  keep_errors(whystall, name);
  Json answer = Json::parse(whystall.output(), nullptr, false);
  if (!answer.is_object()) throw Failed("whystall gave no answer: " + whystall.complaint());
  return answer;
}

Observation Bench::observe(const Process& loop, const std::optional<Path>& recording) {
  wait(kSettle);
  Observation seen{.run = {unix_seconds()}};
  if (recording && !loop.has_ended()) {
    seen.report = ask_whystall(
        {"diagnose", "--no-agent", "--no-probe", fmt::format("--pid={}", loop.pid()),
         fmt::format("--duration={}ms", plan_.window / kMillisecond), "--record", *recording},
        "diagnose_" + recording->stem().string());
  } else {
    wait_for([&] { return loop.has_ended(); }, plan_.window);
  }
  seen.run.end = unix_seconds();
  seen.window = seen.run;
  if (!seen.report.is_null()) {
    const double end = seen.report.at("end_unix_seconds");
    seen.window = {end - seen.report.at("window_seconds").get<double>(), end};
  }

  wait(kLateSamples);
  const auto has_passed_window = [&] {
    seen.log = LoopLog::of(loop);
    return !seen.log.steps.empty() && seen.log.steps.back().entered > seen.run.end;
  };
  wait_for([&] { return has_passed_window() || loop.has_ended(); }, kPatience);
  if (loop.has_ended() || !has_passed_window()) {
    keep_errors(loop, "a loop that stopped");
    throw Failed("the loop stopped: " + loop.complaint());
  }
  seen.figures = Figures::of(seen.log.steps, seen.window);
  if (seen.figures.steps < kFewestSteps)
    throw Failed(fmt::format("the loop took only {} steps; raise --duration", seen.figures.steps));
  seen.busy = busy_in(seen.window);
  return seen;
}

void Bench::read_nvml() {
  whystall::Frame frame{.time = monotonic_now()};
  if (!collector_.collect(frame)) return;
  timeline_.add(frame);
  const auto& fresh = frame.gpu_activity[gpu_];
  samples_.insert(samples_.end(), fresh.begin(), fresh.end());
  latest_ = std::move(frame.node.gpu);
}

whystall::Result<> Bench::await_nvml() {
  wait_for(
      [&] {
        const auto working = collector_.status().working;
        return working || working.error().kind == whystall::ErrorKind::unsupported;
      },
      kPatience);
  return collector_.status().working;
}

whystall::Result<> Bench::choose_gpu(const std::string& uuid) {
  const auto is_listed = [&] {
    for (const auto& [index, device] : latest_.devices) {
      if (device.uuid != uuid) continue;
      gpu_ = index;
      return true;
    }
    return false;
  };
  if (wait_for(is_listed, kPatience)) return {};
  return whystall::fail(whystall::ErrorKind::failed, "NVML does not list CUDA's GPU, " + uuid,
                        "compare with nvidia-smi -L");
}

whystall::Span Bench::span_of(Window window) const {
  const auto on_our_clock = [&](double time) {
    return static_cast<Nanos>(time * kSecond) - unix_offset_;
  };
  return {on_our_clock(window.start), on_our_clock(window.end)};
}

std::optional<double> Bench::busy_in(Window window) const {
  return timeline_.busy_share(gpu_, span_of(window));
}

std::vector<whystall::BusySample> Bench::samples_in(Window window) const {
  auto inside = samples_;
  std::erase_if(inside, [span = span_of(window)](const whystall::BusySample& sample) {
    return sample.start < span.start || sample.end > span.end;
  });
  return inside;
}

}  // namespace gpu_check
