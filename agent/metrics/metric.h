// How metrics are declared.
//
// A metric is a member of a MetricSet, which also holds the code that fills its series. The member
// enters itself into its set at compile time, and there is no other way to make one, so a set
// cannot miss any of its metrics. daemon/metric_catalogue.cpp lists the sets.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace whystall {

enum class MetricKind : std::uint8_t { counter, gauge, histogram };

struct MetricOptions {
  // Bounds the memory and the scrape when label values keep coming. A histogram's series is 27
  // lines of a scrape, so histograms with open-ended labels set a lower cap.
  std::size_t max_series = 2048;
  // The value is a device's own count, which began before this program did.
  bool is_device_total = false;
};

struct Metric;

class MetricSet {
 public:
  MetricSet(const MetricSet&) = delete;  // a copy would point to the original's members

  // In the order of their declaration.
  constexpr std::span<const Metric* const> metrics() const { return {metrics_.data(), count_}; }

 protected:
  using enum MetricKind;

  static constexpr MetricOptions kDeviceTotal{.is_device_total = true};
  static constexpr MetricOptions at_most(std::size_t series) { return {.max_series = series}; }

  constexpr MetricSet() = default;

 private:
  friend Metric;

  static constexpr std::size_t kCapacity = 32;  // a larger set fails to compile

  std::array<const Metric*, kCapacity> metrics_{};
  std::size_t count_ = 0;
};

struct Metric {
  constexpr Metric(MetricSet* set, std::string_view metric_name, MetricKind metric_kind,
                   std::string_view label_names, std::string_view meaning,
                   MetricOptions chosen = {})
      : name(metric_name), kind(metric_kind), labels(label_names), help(meaning), options(chosen) {
    set->metrics_.at(set->count_++) = this;
  }
  Metric(const Metric&) = delete;  // its address is its identity

  std::string_view name;
  MetricKind kind;
  std::string_view labels;  // separated by spaces
  std::string_view help;
  MetricOptions options;
};

}  // namespace whystall
