#include "path/rules/odds.h"

#include <cmath>

namespace whystall {
namespace {

double log_factorial(std::uint64_t n) {
  int sign = 0;
  return ::lgamma_r(static_cast<double>(n) + 1, &sign);
}

double log_choose(std::uint64_t n, std::uint64_t k) {
  return log_factorial(n) - log_factorial(k) - log_factorial(n - k);
}

}  // namespace

// Fisher's exact test, one-sided.
double chance_of_gap(Losses worse, Losses better) {
  if (better.sent == 0 || worse.fraction() <= better.fraction()) return 1;
  const std::uint64_t lost = worse.lost + better.lost;
  double term = std::exp(log_choose(worse.sent, worse.lost) + log_choose(better.sent, better.lost) -
                         log_choose(worse.sent + better.sent, lost));
  double chance = 0;
  // Past the mean, where we start, the terms fall fast. The sum is only compared with small bounds.
  for (; term > 1e-6 * chance && chance < 0.1; ++worse.lost, --better.lost) {
    chance += term;
    if (better.lost == 0 || worse.received() == 0) break;
    term *= ratio(worse.received(), worse.lost + 1) * ratio(better.lost, better.received() + 1);
  }
  return chance;
}

bool loses_clearly_more(Losses worse, Losses better) {
  return worse.fraction() > 1.5 * better.fraction() &&
         chance_of_gap(worse, better) < kAlmostImpossible;
}

double chance_of_missing_route(std::size_t some, std::size_t flows, std::size_t other_flows) {
  // Routes with nothing in common differ, however few the flows.
  return some == flows ? 0 : chance_of_gap({flows, some}, {other_flows, 0});
}

double chance_of_none(double chance_each, std::uint64_t tries) {
  return std::pow(1 - chance_each, static_cast<double>(tries));
}

}  // namespace whystall
