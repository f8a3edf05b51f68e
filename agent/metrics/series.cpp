#include "metrics/series.h"

#include <algorithm>

#include "base/maps.h"
#include "base/text.h"

namespace whystall {

Series& SeriesStore::at(const Metric& metric, Labels labels, const std::string& owner) {
  auto& family = families_[&metric];
  if (Series* existing = find_in(family, labels)) return *existing;
  for (std::string& label : labels) label = printable(label);
  if (Series* existing = find_in(family, labels)) return *existing;
  if (family.size() >= metric.options.max_series) return family[Labels(labels.size(), "other")];
  return family[std::move(labels)] = {0, {}, owner};
}

void SeriesStore::clear(const Metric& metric, const std::string& owner) {
  std::erase_if(families_[&metric], [&](const auto& entry) { return entry.second.owner == owner; });
}

void SeriesStore::expire_unseen_since(Nanos time) {
  if (std::erase_if(last_seen_, [&](const auto& entry) { return entry.second < time; }) == 0)
    return;
  for (auto& [metric, family] : families_) {
    std::erase_if(family, [&](const auto& entry) {
      return !entry.second.owner.empty() && !last_seen_.contains(entry.second.owner);
    });
  }
}

std::vector<const Metric*> SeriesStore::metrics() const {
  std::vector<const Metric*> filled;
  for (const auto& [metric, family] : families_) {
    if (!family.empty()) filled.push_back(metric);
  }
  std::ranges::sort(filled, {}, &Metric::name);
  return filled;
}

const std::map<Labels, Series>& SeriesStore::of(const Metric& metric) const {
  static const std::map<Labels, Series> none;
  const auto* family = find_in(families_, &metric);
  return family ? *family : none;
}

}  // namespace whystall
