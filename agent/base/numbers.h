#pragma once

#include <algorithm>

namespace whystall {

// 0 when there is nothing to divide by.
template <typename Part, typename Whole>
constexpr double ratio(Part part, Whole whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0.0;
}

// A ratio held to the range 0 to 1.
template <typename Part, typename Whole>
constexpr double share(Part part, Whole whole) {
  return std::clamp(ratio(part, whole), 0.0, 1.0);
}

// A ratio with its two sides kept apart, so that several can be added up.
struct Portion {
  double part = 0;
  double whole = 0;

  double value() const { return ratio(part, whole); }
  void operator+=(const Portion& more) {
    part += more.part;
    whole += more.whole;
  }
};

}  // namespace whystall
