// What the JSON outputs are built from.
#pragma once

#include <cmath>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "model/path.h"

namespace whystall {

using Json = nlohmann::ordered_json;

inline constexpr int kSchema = 1;

inline Json number(double value) { return std::round(value * 1e9) / 1e9; }

inline Json text_or_null(std::string_view text) {
  return text.empty() ? Json() : Json(printable(text));
}

template <typename Items, typename Convert>
Json list(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json path_value(const PathReport& report);

}  // namespace whystall
