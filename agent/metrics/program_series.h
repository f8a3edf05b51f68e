// What the agent and whystall-gnmi each say about themselves.
#pragma once

#include <algorithm>

#include "base/version.h"
#include "metrics/series.h"

namespace whystall {

struct ProgramSeries : MetricSet {
  Metric snapshot_age{this, "whystall_snapshot_age_seconds", gauge, "",
                      "Time since the values in this scrape were sampled."};
  Metric http_refused{this, "whystall_http_refused_total", counter, "reason",
                      "HTTP requests that were too slow, were crowded out, or did not log in."};
  Metric reload_succeeded{
      this, "whystall_config_last_reload_successful", gauge, "",
      "0 if the last SIGHUP found a mistake, so that the earlier settings still hold."};
  Metric cpu_seconds{this, "process_cpu_seconds_total", counter, "",
                     "The program's own CPU time, without that of its BPF programs."};
  Metric memory{this, "process_resident_memory_bytes", gauge, "",
                "Its memory, without its BPF maps."};
  Metric descriptors{this, "process_open_fds", gauge, "", "Its open descriptors."};
  Metric start_time{this, "process_start_time_seconds", gauge, "",
                    "When it started, in Unix time."};
  Metric build_info{this, "whystall_build_info", gauge, "version",
                    "1, with the version of whystall."};

  void fill_start(Nanos unix_time, SeriesStore& store) const {
    store.at(build_info, {std::string(kVersion)}).value = 1;
    store.at(start_time, {}).value = to_seconds(unix_time);
  }

  void fill_age(Nanos age, SeriesStore& store) const {
    store.at(snapshot_age, {}).value = to_seconds(std::max<Nanos>(age, 0));
  }

  void fill_usage(Nanos cpu, std::uint64_t resident_bytes, std::uint64_t open_descriptors,
                  SeriesStore& store) const {
    store.at(cpu_seconds, {}).value = to_seconds(cpu);
    store.at(memory, {}).value = static_cast<double>(resident_bytes);
    store.at(descriptors, {}).value = static_cast<double>(open_descriptors);
  }

  void fill_reload(bool succeeded, SeriesStore& store) const {
    store.at(reload_succeeded, {}).value = succeeded ? 1 : 0;
  }

  void add_refusals(const std::string& reason, double count, SeriesStore& store) const {
    store.at(http_refused, {reason}).value += count;
  }
};

inline constexpr ProgramSeries kProgramSeries;

}  // namespace whystall
