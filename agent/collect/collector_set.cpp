#include "collect/collector_set.h"

#include <malloc.h>

#include <algorithm>

#include <spdlog/spdlog.h>

#include "base/maps.h"
#include "host/prerequisites.h"

namespace whystall {
namespace {

CollectorStatus to_collector_status(std::string_view name, const Collector::Status& status) {
  const Result<>& check = status.working ? status.complete : status.working;
  if (check) return {std::string(name), CollectorState::active, {}, {}};
  const Error& error = check.error();
  const CollectorState state = status.working                         ? CollectorState::active
                               : error.kind == ErrorKind::unsupported ? CollectorState::unsupported
                                                                      : CollectorState::failed;
  return {std::string(name), state, error.what, error.remedy};
}

CollectorStatus turned_off(std::string_view name) {
  return {std::string(name), CollectorState::off, "turned off",
          fmt::format("pass --collector.{}", name)};
}

StartedCollector start_on_loaded_module(const CollectorRow& row, CollectorSetup& setup) {
  return check_privileges("read a module's types", {kMayAdminister}).and_then([&] {
    return row.start(setup);
  });
}

// Loading BPF programs leaves megabytes of freed type information on the heap.
void return_free_memory() { ::malloc_trim(0); }

}  // namespace

CollectorSet::CollectorSet(std::span<const CollectorRow> rows, Settings settings,
                           const CgroupLayout& cgroups, const NetworkNamespaces& namespaces)
    : settings_(std::move(settings)), cgroups_(cgroups), namespaces_(namespaces) {
  slots_.reserve(rows.size());
  for (const CollectorRow& row : rows) slots_.push_back({&row, turned_off(row.name), nullptr});
  {
    CollectorSetup for_bpf = make_setup();
    start_stage(Starts::Stage::first, for_bpf);
    start_stage(Starts::Stage::module, for_bpf);
  }
  CollectorSetup for_the_rest = make_setup();
  start_stage(Starts::Stage::last, for_the_rest);
  return_free_memory();
}

void CollectorSet::start_stage(Starts::Stage stage, CollectorSetup& setup) {
  for (Slot& slot : slots_) {
    const CollectorRow& row = *slot.row;
    const bool* wanted = find_in(settings_.collectors, row.name);
    if (row.starts.stage != stage || (wanted != nullptr && !*wanted)) continue;
    const Result<> outcome = install(
        slot, stage == Starts::Stage::module ? start_with_module(slot, setup) : row.start(setup));
    if (required_ && (wanted != nullptr || row.starts.is_required)) required_ = outcome;
  }
}

StartedCollector CollectorSet::start_with_module(Slot& slot, CollectorSetup& setup) const {
  const CollectorRow& row = *slot.row;
  const Result<KernelTypes>& kernel = setup.kernel();
  if (!kernel) return Failure(kernel.error());
  if (kernel->has_tracepoint(row.starts.tracepoint)) return row.start(setup);
  if (has_module(row.name, settings_.directories)) return start_on_loaded_module(row, setup);
  slot.awaits_module = true;
  return fail(ErrorKind::unsupported, fmt::format("the {} module is not loaded", row.name),
              "the collector starts by itself when the module is loaded");
}

void CollectorSet::start_loaded_modules() {
  for (Slot& slot : slots_) {
    if (!slot.awaits_module || !has_module(slot.row->name, settings_.directories)) continue;
    slot.awaits_module = false;
    CollectorSetup setup = make_setup();
    install(slot, start_on_loaded_module(*slot.row, setup));
    return_free_memory();
  }
}

void CollectorSet::switch_to(const CollectorInfo& collector, bool on) {
  Slot& slot =
      *std::ranges::find(slots_, collector.name, [](const Slot& each) { return each.row->name; });
  if (on == (slot.status.state != CollectorState::off)) return;
  if (!on) slot.status_when_on = slot.status;
  std::swap(slot.collector, slot.resting);
  slot.status = on ? slot.status_when_on : turned_off(collector.name);
}

// Returns whether the collector works.
Result<> CollectorSet::install(Slot& slot, StartedCollector started) {
  const Collector::Status status =
      started ? (*started)->status() : Collector::Status{Failure(started.error()), {}};
  if (started) slot.collector = std::move(*started);
  slot.status = to_collector_status(slot.row->name, status);
  return status.working;
}

void CollectorSet::stop_on_error(Slot& slot, const Result<>& outcome) {
  if (outcome) return;
  spdlog::error("the {} collector has stopped: {}", slot.row->name, outcome.error().what);
  slot.status = {std::string(slot.row->name), CollectorState::failed, outcome.error().what,
                 "restart whystall"};
  slot.collector.reset();
}

void CollectorSet::collect(Frame& frame) {
  for (Slot& slot : slots_) {
    if (slot.collector) stop_on_error(slot, slot.collector->collect(frame));
    if (slot.collector) slot.status = to_collector_status(slot.row->name, slot.collector->status());
  }
}

void CollectorSet::collect_for_jobs(const WatchedProcesses& processes, Frame& frame) {
  for (Slot& slot : slots_) {
    if (slot.collector) slot.collector->collect_for_jobs(processes, frame);
  }
}

std::vector<CollectorStatus> CollectorSet::statuses() const {
  std::vector<CollectorStatus> all;
  all.reserve(slots_.size());
  for (const Slot& slot : slots_) all.push_back(slot.status);
  return all;
}

}  // namespace whystall
