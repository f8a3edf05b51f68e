#include "metrics/series.h"

#include <algorithm>

#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

// An owner that is still there is seen in each tick, but maybe not yet in this one.
constexpr Nanos kGone = 3 * kSecond;

}  // namespace

template <typename IsGone>
void SeriesStore::remove_owners(IsGone is_gone) {
  for (auto& [metric, family] : families_) {
    std::erase_if(family, [&](const auto& entry) {
      return !entry.second.owner.empty() && is_gone(entry.second.owner);
    });
  }
}

// The search is slow, so it is made once a tick, and frees the older half of those that may go.
bool SeriesStore::make_room(const Metric& metric) {
  const auto& family = families_[&metric];
  if (family.size() < metric.options.max_series) return true;
  if (std::exchange(searched_at_[&metric], now_) == now_) return false;
  std::map<std::string, Nanos> unseen_for;
  for (const auto& [labels, series] : family) {
    const Nanos* seen = find_in(last_seen_, series.owner);
    if (seen && now_ - *seen > kGone) unseen_for[series.owner] = now_ - *seen;
  }
  if (unseen_for.empty()) return false;
  const Nanos median = largest_first(unseen_for)[unseen_for.size() / 2].second;
  remove_owners([&](const std::string& owner) { return value_in(unseen_for, owner) >= median; });
  return true;
}

void SeriesStore::refuse(std::set<std::string> owners) {
  const bool has_new = !std::ranges::includes(refused_, owners);
  refused_ = std::move(owners);
  if (has_new) remove_owners([&](const std::string& owner) { return refused_.contains(owner); });
}

std::size_t SeriesStore::largest_family() const {
  std::size_t largest = 0;
  for (const auto& [metric, family] : families_) largest = std::max(largest, family.size());
  return largest;
}

std::map<std::string, std::size_t> SeriesStore::sizes_of_owners() const {
  std::map<std::string, std::size_t> sizes;
  for (const auto& [metric, family] : families_) {
    std::map<std::string_view, std::size_t> counts;
    for (const auto& [labels, series] : family) ++counts[series.owner];
    for (const auto& [owner, count] : counts) {
      std::size_t& size = sizes[std::string(owner)];
      size = std::max(size, count);
    }
  }
  return sizes;
}

Series& SeriesStore::at(const Metric& metric, Labels labels, const std::string& owner) {
  auto& family = families_[&metric];
  if (Series* existing = find_in(family, labels)) return *existing;
  for (std::string& label : labels) label = printable(label);
  if (Series* existing = find_in(family, labels)) return *existing;
  if (refused_.contains(owner) || !make_room(metric)) return family[Labels(labels.size(), "other")];
  return family[std::move(labels)] = {0, {}, owner};
}

void SeriesStore::clear(const Metric& metric, const std::string& owner) {
  std::erase_if(families_[&metric], [&](const auto& entry) { return entry.second.owner == owner; });
}

void SeriesStore::expire_unseen_since(Nanos time) {
  if (std::erase_if(last_seen_, [&](const auto& entry) { return entry.second < time; }) == 0)
    return;
  remove_owners([&](const std::string& owner) { return !last_seen_.contains(owner); });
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
