#include "metrics/start_times.h"

namespace whystall {

Nanos StartTimes::of(const Metric& metric, const Labels& labels, const Series& series, Nanos now) {
  constexpr std::size_t kMixer = 0x100000001b3;  // FNV's prime: the order of labels must count
  std::size_t hash = std::hash<std::string_view>()(metric.name);
  for (const std::string& label : labels) hash = hash * kMixer + std::hash<std::string>()(label);
  const double total = series.value + static_cast<double>(series.histogram.count());
  const auto [entry, is_new] =
      known_.try_emplace(hash, Known{metric.options.is_device_total ? now : last_export_});
  Known& known = entry->second;
  if (!is_new && total < known.total) known.start = known.seen;
  known.seen = now;
  known.total = total;
  return known.start;
}

void StartTimes::end_export(Nanos now) {
  std::erase_if(known_, [&](const auto& entry) { return entry.second.seen != now; });
  last_export_ = now;
}

}  // namespace whystall
