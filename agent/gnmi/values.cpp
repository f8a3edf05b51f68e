#include "gnmi/values.h"

#include <algorithm>
#include <cmath>

#include "base/address.h"
#include "base/text.h"

namespace whystall::gnmi {
namespace {

std::optional<double> port_state(std::string_view text) {
  std::string word = lower_case(text);
  std::ranges::replace(word, '-', '_');
  if (word == "up" || word == "true" || word == "1") return 1;
  const auto down =
      split("down lower_layer_down not_present dormant testing false 0 2");  // 2 is IF-MIB's
  if (std::ranges::count(down, word) > 0) return 0;
  return std::nullopt;
}

// SPEED_100GB is 100 gigabits a second.
std::optional<double> named_speed(std::string_view text) {
  constexpr std::string_view kStart = "SPEED_";
  if (!text.starts_with(kStart) || !(text.ends_with("GB") || text.ends_with("MB")))
    return std::nullopt;
  const auto count =
      parse_number<unsigned>(text.substr(kStart.size(), text.size() - kStart.size() - 2));
  if (!count) return std::nullopt;
  return *count * (text.ends_with("GB") ? 1e9 : 1e6) / 8;
}

}  // namespace

std::optional<double> number_for(const Rule& rule, std::string_view text) {
  if (is_info(*rule.metric)) return 1;
  if (rule.metric == &kSwitchMetrics.port_up) return port_state(without_module(text));
  if (rule.metric == &kSwitchMetrics.line_rate) {
    if (const auto speed = named_speed(without_module(text))) return speed;
  }
  const auto number = parse_number<double>(text);
  if (!number || *number < 0 || !std::isfinite(*number * rule.scale)) return std::nullopt;
  return *number * rule.scale;
}

std::optional<std::string> plain_address(std::string_view text) {
  const auto address = IpAddress::parse(text.substr(0, text.find_first_of("/%")));
  if (!address) return std::nullopt;
  return address->text();
}

}  // namespace whystall::gnmi
