#include "gnmi/readings.h"

#include "gnmi/leaves.h"
#include "gnmi/values.h"

namespace whystall::gnmi {
namespace {

constexpr std::size_t kLongestLabel = 255;  // LLDP's own limit
// How long a preferred leaf that has stopped keeps its fallback out. It outlasts a switch's reboot.
constexpr Nanos kKeepPlace = 3600 * kSecond;
// How long a fallback waits. The preferred leaf may be in another group, up to an interval later.
constexpr int kIntervalsToHold = 2;

}  // namespace

Readings::Readings(const SwitchConfig& config)
    : config_(config),
      groups_(config.profile->groups),
      rules_(config.profile->rules),
      names_(config.longest_silence()),
      tables_(rules_.size()) {
  // The store may still have this switch's series from before a reload.
  for (const Metric* metric : kSwitchMetrics.metrics()) reshaped_.insert(metric);
}

Message Readings::take(std::size_t group, std::string_view message, Nanos now) {
  const LeafUse use = [&](std::size_t rule, const Captures& captures, std::string_view text) {
    update(rule, captures, text, now);
  };
  return decode_response(message, {[&](const GnmiPath& path) { remove(group, path); },
                                   [&](const GnmiPath& path, const Value& value) {
                                     find_leaves(*config_.profile, group, path, value, use);
                                   }});
}

void Readings::update(std::size_t index, const Captures& captures, std::string_view text,
                      Nanos now) {
  const auto is_too_long = [](std::string_view label) { return label.size() > kLongestLabel; };
  if (is_too_long(text) || std::ranges::any_of(captures, is_too_long)) return;
  const Rule& rule = rules_[index];
  const auto number = number_for(rule, text);
  std::vector<std::string> key(captures.begin(), captures.end());
  auto entry = tables_[index].find(key);
  if (entry == tables_[index].end()) {
    if (!number) return;
    if (size_ >= config_.max_series) {
      has_overflowed_ = true;
      return;
    }
    ++size_;
    entry = tables_[index].emplace(std::move(key), Reading{.state = State::gone}).first;
  } else if (!number) {
    withdraw(index, entry);
    return;
  }
  Reading& reading = entry->second;
  if (reading.state == State::gone) {
    reading.state = rule.is_fallback ? State::held : State::shown;
    reading.first_seen = now;
    reshaped_.insert(rule.metric);
  }
  if (is_info(*rule.metric) && reading.text != text) {
    reading.text = text;
    reshaped_.insert(rule.metric);
  }
  reading.number = *number;
  reading.last_seen = now;
}

void Readings::remove(std::size_t group, const GnmiPath& path) {
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (rules_[rule].group != group) continue;
    const auto fixed = match_start(rules_[rule].pattern, path);
    if (!fixed) continue;
    const std::vector<std::string> start(fixed->begin(),
                                         std::ranges::find(*fixed, std::string_view()));
    const auto agrees = [](std::string_view a, std::string_view b) { return a.empty() || a == b; };
    auto entry = tables_[rule].lower_bound(start);
    while (entry != tables_[rule].end() &&
           std::equal(start.begin(), start.end(), entry->first.begin())) {
      const bool is_named = std::ranges::equal(*fixed, entry->first, agrees);
      entry = is_named ? withdraw(rule, entry) : std::next(entry);
    }
  }
}

void Readings::withdraw_group(std::size_t group) {
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (rules_[rule].group != group) continue;
    for (auto entry = tables_[rule].begin(); entry != tables_[rule].end();)
      entry = withdraw(rule, entry);
  }
}

Readings::Table::iterator Readings::withdraw(std::size_t rule, Table::iterator entry) {
  if (entry->second.state != State::gone) reshaped_.insert(rules_[rule].metric);
  if (rules_[rule].has_fallback) {
    entry->second.state = State::gone;
    return std::next(entry);
  }
  --size_;
  return tables_[rule].erase(entry);
}

void Readings::age(std::size_t rule, Nanos now) {
  for (auto entry = tables_[rule].begin(); entry != tables_[rule].end();) {
    Reading& reading = entry->second;
    if (reading.state == State::held &&
        now - reading.first_seen >= kIntervalsToHold * config_.interval) {
      reading.state = State::shown;
      reshaped_.insert(rules_[rule].metric);
    }
    if (reading.state == State::gone && now - reading.last_seen > kKeepPlace) {
      reshaped_.insert(rules_[rule].metric);
      --size_;
      entry = tables_[rule].erase(entry);
    } else {
      const bool is_stale = now - reading.last_seen > config_.longest_silence();
      entry = is_stale ? withdraw(rule, entry) : std::next(entry);
    }
  }
}

}  // namespace whystall::gnmi
