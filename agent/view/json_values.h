// What the JSON outputs are built from.
#pragma once

#include <cmath>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/version.h"

namespace whystall {

using Json = nlohmann::ordered_json;

// Rounded to nine places, which for seconds is the clock's own resolution.
inline Json number(double value) { return std::round(value * 1e9) / 1e9; }

inline Json figure(const std::optional<double>& value) { return value ? number(*value) : Json(); }

template <typename Whole>
Json count_or_null(const std::optional<Whole>& value) {
  return value ? Json(*value) : Json();
}

template <typename Number>
Json unless_zero(Number value) {
  return value == 0 ? Json() : Json(value);
}

inline Json text_or_null(std::string_view text) {
  return text.empty() ? Json() : Json(printable(text));
}

template <typename Items, typename Convert>
Json list(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

inline std::string json_text(const Json& document) { return document.dump(2) + "\n"; }

}  // namespace whystall
