// What the agent's BPF programs cost, and what it has shed.
#pragma once

#include "daemon/ceiling.h"
#include "metrics/series.h"

namespace whystall {

struct CeilingSeries : MetricSet {
  Metric hook_seconds{this, "whystall_bpf_cpu_seconds_total", counter, "hooks",
                      "CPU time of the agent's BPF programs, estimated from a sample of runs."};
  Metric cores{this, "whystall_cpu_ceiling_cores", gauge, "",
               "The most CPU that the agent and its BPF programs may take."};
  Metric watched{this, "whystall_detail_ratio", gauge, "hooks",
                 "The share of the time for which the ceiling lets these hooks be attached."};
  Metric tick_seconds{this, "whystall_tick_seconds", gauge, "",
                      "The time between two readings, which the ceiling can lengthen."};

  void fill(const Ceiling& ceiling, Nanos tick, SeriesStore& store) const {
    const ProgramsTime& spent = ceiling.spent().programs;
    for (const Detail detail : kDetails) {
      const std::string name(name_of(detail));
      store.at(hook_seconds, {name}).value = to_seconds(spent.of(detail));
      store.at(watched, {name}).value = 1.0 / ceiling.plan().one_in[detail];
    }
    store.at(hook_seconds, {"other"}).value = to_seconds(spent.other);
    store.at(cores, {}).value = ceiling.cores();
    store.at(tick_seconds, {}).value = to_seconds(tick);
  }
};

inline constexpr CeilingSeries kCeilingSeries;

}  // namespace whystall
