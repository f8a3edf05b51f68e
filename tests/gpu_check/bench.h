// What every check works with: the GPU, the loops, whystall, the clock and the table.
#pragma once

#include <fstream>
#include <functional>
#include <memory>

#include "base/signals.h"
#include "collect/gpu/gpu_collector.h"
#include "loop.h"
#include "stall/gpu/timeline.h"

namespace gpu_check {

using whystall::kSecond;
using whystall::Nanos;

// How far a share of a window may be from CUDA's events, as in tests/lab/outcome.py.
inline constexpr double kTolerance = 0.04;

enum class Mark {
  pass,
  fail,
  skip,
  seen,  // the model allows for either answer
};

// These end a check early, and the last ends them all.
struct Failed : std::runtime_error {
  using runtime_error::runtime_error;
};
struct Skipped : std::runtime_error {
  using runtime_error::runtime_error;
};
struct Interrupted {};

struct Plan {
  Path programs;  // the bundle's bin/
  Path scratch;
  Path results;
  Nanos window = 8 * kSecond;
  std::vector<std::string> only;
};

// One window on a loop.
struct Observation {
  LoopLog log;
  Window run;     // all the time that it took to watch
  Window window;  // what the figures are of
  Figures figures;
  std::optional<double> busy;  // by NVML
  Json report;                 // null unless whystall watched
};

class Bench {
 public:
  Bench(Plan plan, whystall::Signals signals);

  const Plan& plan() const { return plan_; }
  bool wants(const std::string& name) const;

  // Runs it if it is wanted and time is left. If it ends early, that is its row.
  void check(const std::string& name, const std::function<void()>& body);
  void say(const std::string& line);
  void row(Mark mark, std::string_view name, std::string_view text);
  void require(bool holds, std::string_view name, std::string_view text);
  int count(Mark mark) const { return counts_.at(static_cast<std::size_t>(mark)); }

  // NVML is read meanwhile. It returns whether the condition came true in time.
  bool wait_for(const std::function<bool()>& condition, Nanos patience);
  void wait(Nanos time);

  // The loop has warmed up when this returns.
  std::unique_ptr<Process> start(Command command, const std::string& name, Nanos patience);
  std::unique_ptr<Process> start_driver_loop(const std::string& mode);
  Json ask_whystall(const Command& arguments, const std::string& name);
  // With a path to record to, whystall watches too.
  Observation observe(const Process& loop, const std::optional<Path>& recording = {});

  // From whystall's own collector, which runs in this process and needs no privilege.
  whystall::Result<> await_nvml();
  whystall::Result<> choose_gpu(const std::string& uuid);
  whystall::GpuIndex gpu() const { return gpu_; }
  const whystall::GpuCounters& counters() const { return latest_.devices.at(gpu_); }
  std::optional<double> busy_in(Window window) const;
  std::vector<whystall::BusySample> samples_in(Window window) const;

 private:
  void read_nvml();
  void keep_errors(const Process& process, const std::string& name);
  whystall::Span span_of(Window window) const;

  Plan plan_;
  whystall::Signals signals_;
  Nanos deadline_;
  Nanos unix_offset_;
  std::ofstream table_;
  std::ofstream log_;
  std::array<int, 4> counts_{};

  whystall::GpuCollector collector_;
  whystall::GpuIndex gpu_ = 0;
  whystall::GpuSide latest_;
  whystall::GpuTimeline timeline_;
  std::vector<whystall::BusySample> samples_;
};

double unix_seconds();
std::string percent(double share);

}  // namespace gpu_check
