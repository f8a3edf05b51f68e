// What a collector is: a function that starts it, a class behind the interface below, and a row in
// the table in frame/collector.h. CollectorSet runs them all, on the sampling thread. A collector
// whose source can hang must therefore read it in the background (base/background.h).
#pragma once

#include <memory>
#include <optional>

#include "collect/bpf/kernel_types.h"
#include "collect/hook_plan.h"
#include "config/settings.h"
#include "frame/frame.h"
#include "host/cgroups.h"
#include "host/namespaces.h"
#include "host/prerequisites.h"

namespace whystall {

class CollectorSet;
class WatchedProcesses;

class Collector {
 public:
  // The errors are shown to the user, with their remedies.
  struct Status {
    Result<> working;   // why it has nothing to read for now; it is still asked in every tick
    Result<> complete;  // what it cannot see, although it works
  };

  Collector() = default;
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  virtual ~Collector() = default;

  // Adds this tick's readings to the frame, which has its time and the readings of the collectors
  // above this one in the table. An error stops this collector for good, and no other.
  virtual Result<> collect(Frame& frame) = 0;

  // Asked after the start and after each collect().
  virtual Status status() const { return {}; }

  // Adds readings that depend on where the watched processes run. Finding that out can be slow, so
  // it comes after every collect(), and only if there are such processes.
  virtual void collect_for_jobs(const WatchedProcesses& /*processes*/, Frame& /*frame*/) {}

  // Attaches and detaches hooks to suit the plan. It is called in each tick, after collect().
  virtual Result<> follow(const HookPlan& /*plan*/) { return {}; }
};

// What a start function is given. A collector may keep the references, but not the kernel's types.
class CollectorSetup {
 public:
  CollectorSetup(const Settings& chosen, const CgroupLayout& layout, const NetworkNamespaces& known,
                 const CollectorSet& running)
      : settings(chosen), cgroups(layout), namespaces(known), others(running) {}

  // An error means that BPF cannot be used here. They take megabytes, so are loaded on demand.
  const Result<KernelTypes>& kernel() {
    if (!kernel_) kernel_.emplace(KernelTypes::load());
    return *kernel_;
  }

  // Whether BPF programs can be loaded, and number processes as /proc does.
  Result<> check_task_tracing() {
    return kernel() ? check_procfs(settings.directories) : Failure(kernel().error());
  }

  const Settings& settings;
  const CgroupLayout& cgroups;
  const NetworkNamespaces& namespaces;
  const CollectorSet& others;  // any of which can stop, so look one up each time

 private:
  std::optional<Result<KernelTypes>> kernel_;
};

// When a collector starts. Those of one stage start in the table's order.
struct Starts {
  enum class Stage { first, module, last };

  static constexpr Starts at_once() { return {Stage::first, false, {}}; }
  // At once, and whystall does not run without it unless the user has turned it off.
  static constexpr Starts as_required() { return {Stage::first, true, {}}; }
  // For BPF programs on the kernel module that has the collector's name: once, when that is loaded.
  // If the kernel itself has the tracepoint, the module is built in.
  static constexpr Starts with_module(std::string_view tracepoint) {
    return {Stage::module, false, tracepoint};
  }
  // When the kernel's types have been freed, so that its memory does not add to theirs.
  static constexpr Starts after_bpf() { return {Stage::last, false, {}}; }

  Stage stage;
  bool is_required;
  std::string_view tracepoint;
};

using StartedCollector = Result<std::unique_ptr<Collector>>;

// Each collector defines its own, next to its class.
#define WHYSTALL_ROW(constant, name, start, starts, needed, measures) \
  StartedCollector start(CollectorSetup& setup);
WHYSTALL_COLLECTORS(WHYSTALL_ROW)
#undef WHYSTALL_ROW

struct CollectorRow {
  std::string_view name;
  StartedCollector (*start)(CollectorSetup&);
  Starts starts;
};

#define WHYSTALL_ROW(constant, name, start, starts, needed, measures) \
  CollectorRow{name, start, starts},
inline constexpr std::array kCollectorRows{WHYSTALL_COLLECTORS(WHYSTALL_ROW)};
#undef WHYSTALL_ROW

}  // namespace whystall
