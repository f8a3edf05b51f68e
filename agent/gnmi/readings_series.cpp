// How readings become series.
#include "gnmi/readings.h"
#include "gnmi/values.h"

namespace whystall::gnmi {

void Readings::renew(SeriesStore& store, Nanos now) {
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) age(rule, now);
  for (const Metric* metric : kSwitchMetrics.metrics()) {
    if (!reshaped_.contains(metric)) store.note_seen(owner_of(*metric), now);
  }
}

void Readings::write(SeriesStore& store, Nanos now) {
  for (const Metric* metric : std::exchange(reshaped_, {})) {
    store.note_seen(owner_of(*metric), now);
    if (is_info(*metric)) {
      make_info(*metric, store);
    } else {
      make_numbers(*metric, store);
    }
  }
  for (const Table& table : tables_) {
    for (const auto& [captures, reading] : table) {
      if (reading.series) reading.series->value = reading.number;
    }
  }
}

Labels Readings::labels_of(const Rule& rule, const Table::value_type& entry) const {
  Labels labels{config_.name};
  for (const LabelSource& source : rule.labels) {
    if (source.capture) {
      labels.push_back(entry.first[*source.capture]);
    } else {
      labels.push_back(source.is_value ? entry.second.text : source.constant);
    }
  }
  return labels;
}

void Readings::make_numbers(const Metric& metric, SeriesStore& store) {
  const std::string owner = owner_of(metric);
  std::set<Labels> taken;
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (rules_[rule].metric != &metric) continue;
    for (auto& entry : tables_[rule]) {
      const auto [labels, is_first] = taken.insert(labels_of(rules_[rule], entry));
      const bool is_shown = is_first && entry.second.state == State::shown;
      entry.second.series = is_shown ? &store.at(metric, *labels, owner) : nullptr;
    }
  }
}

// Leaves with the same captures belong to one neighbour or address, and each gives some of its
// labels.
void Readings::make_info(const Metric& metric, SeriesStore& store) {
  std::map<std::vector<std::string>, Labels> records;
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (rules_[rule].metric != &metric) continue;
    for (const auto& entry : tables_[rule]) {
      Labels labels = labels_of(rules_[rule], entry);
      Labels& record = records.try_emplace(entry.first, labels.size()).first->second;
      for (std::size_t i = 0; i < labels.size(); ++i) {
        if (record[i].empty()) record[i] = std::move(labels[i]);
      }
    }
  }
  for (auto& [captures, labels] : records) {
    if (&metric == &kSwitchMetrics.address) {
      const auto address = plain_address(labels.back());
      if (!address) continue;
      labels.back() = *address;
    }
    store.at(metric, std::move(labels), owner_of(metric)).value = 1;
  }
}

std::string Readings::owner_of(const Metric& metric) const {
  return std::string(metric.name) + ' ' + config_.name;
}

}  // namespace whystall::gnmi
