// Starts, reads and stops the collectors of a table, and keeps the status of each.
//
// A collector fails alone. One that cannot start, or that returns an error later, is destroyed and
// not tried again, and its status says why. The only late start is that of a collector that
// waits for its kernel module.
#pragma once

#include <span>

#include "collect/collector.h"

namespace whystall {

class CollectorSet {
 public:
  // Starts whatever can start. The rows, the layout and the namespaces must outlive the set.
  CollectorSet(std::span<const CollectorRow> rows, Settings settings, const CgroupLayout& cgroups,
               const NetworkNamespaces& namespaces);
  CollectorSet(const CollectorSet&) = delete;
  CollectorSet& operator=(const CollectorSet&) = delete;

  std::vector<CollectorStatus> statuses() const;

  // The first error in starting a collector that is required, or that was asked for by name.
  Result<> check_required() const { return required_; }

  void start_loaded_modules();
  // One that is switched off rests until it is switched on again, since starting it is slow.
  void switch_to(const CollectorInfo& collector, bool on);

  void collect(Frame& frame);
  void collect_for_jobs(const WatchedProcesses& processes, Frame& frame);

  // Null if it is not running.
  template <typename Kind>
  Kind* find() const {
    for (const Slot& slot : slots_) {
      if (auto* collector = dynamic_cast<Kind*>(slot.collector.get())) return collector;
    }
    return nullptr;
  }

  // Calls `use` with each running collector of that class, and stops one if it returns an error.
  template <typename Kind, typename Use>
  void with(Use use) {
    for (Slot& slot : slots_) {
      if (auto* collector = dynamic_cast<Kind*>(slot.collector.get()))
        stop_on_error(slot, use(*collector));
    }
  }

 private:
  struct Slot {
    const CollectorRow* row;
    CollectorStatus status;
    std::unique_ptr<Collector> collector;
    bool awaits_module = false;
    CollectorStatus status_when_on;
    std::unique_ptr<Collector> resting;  // while it is switched off
  };

  CollectorSetup make_setup() const { return {settings_, cgroups_, namespaces_, *this}; }
  void start_stage(Starts::Stage stage, CollectorSetup& setup);
  StartedCollector start_with_module(Slot& slot, CollectorSetup& setup) const;
  static Result<> install(Slot& slot, StartedCollector started);
  static void stop_on_error(Slot& slot, const Result<>& outcome);

  Settings settings_;
  const CgroupLayout& cgroups_;
  const NetworkNamespaces& namespaces_;
  std::vector<Slot> slots_;
  Result<> required_;
};

}  // namespace whystall
