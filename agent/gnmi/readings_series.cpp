// How readings become series.
#include "gnmi/readings.h"
#include "gnmi/values.h"

namespace whystall::gnmi {

void Readings::renew(SeriesStore& store, Nanos now) {
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) age(rule, now);
  follow_names(now);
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

// A rule's first label is the interface.
PortNames::Facts Readings::facts_of_ports() const {
  PortNames::Facts facts;
  for (std::size_t index = 0; index < rules_.size(); ++index) {
    const Rule& rule = rules_[index];
    const Group& group = groups_[rule.group];
    for (const auto& entry : tables_[index]) {
      if (entry.second.state == State::gone) continue;
      const std::string& port = label_from(rule.labels.front(), entry);
      (group.is_by_alias ? facts.counted : facts.named).insert(port);
      if (group.has_aliases) facts.table.try_emplace(port);
      if (rule.metric == &kSwitchMetrics.alias)
        facts.table[port] = {label_from(rule.labels.back(), entry), entry.second.last_seen};
    }
  }
  return facts;
}

void Readings::follow_names(Nanos now) {
  if (reshaped_.empty() && !names_.has_wait_ended(now)) return;
  if (std::ranges::none_of(groups_, &Group::is_by_alias) || !names_.learn(facts_of_ports(), now))
    return;
  for (const Rule& rule : rules_) {
    if (groups_[rule.group].is_by_alias) reshaped_.insert(rule.metric);
  }
}

const std::string& Readings::label_from(const LabelSource& source, const Table::value_type& entry) {
  if (source.capture) return entry.first[*source.capture];
  return source.is_value ? entry.second.text : source.constant;
}

std::optional<Labels> Readings::labels_of(const Rule& rule, const Table::value_type& entry) const {
  Labels labels{config_.name};
  for (const LabelSource& source : rule.labels) labels.push_back(label_from(source, entry));
  if (!groups_[rule.group].is_by_alias) return labels;
  const std::string* port = names_.port_called(labels[1]);
  if (!port) return std::nullopt;
  labels[1] = *port;
  return labels;
}

void Readings::make_numbers(const Metric& metric, SeriesStore& store) {
  const std::string owner = owner_of(metric);
  std::set<Labels> taken;
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (rules_[rule].metric != &metric) continue;
    for (auto& entry : tables_[rule]) {
      const auto labels = labels_of(rules_[rule], entry);
      const bool is_shown =
          labels && taken.insert(*labels).second && entry.second.state == State::shown;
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
      auto labels = labels_of(rules_[rule], entry);
      if (!labels) continue;
      Labels& record = records.try_emplace(entry.first, labels->size()).first->second;
      for (std::size_t i = 0; i < labels->size(); ++i) {
        if (record[i].empty()) record[i] = std::move((*labels)[i]);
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
  if (&metric != &kSwitchMetrics.address) return;
  for (const auto& [interface, address] : config_.addresses)
    store.at(metric, {config_.name, interface, address}, owner_of(metric)).value = 1;
}

std::string Readings::owner_of(const Metric& metric) const {
  return std::string(metric.name) + ' ' + config_.name;
}

}  // namespace whystall::gnmi
