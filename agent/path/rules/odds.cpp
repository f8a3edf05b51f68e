#include "path/rules/odds.h"

#include <cmath>

namespace whystall {
namespace {

// With thousands of probes even a tiny gap is beyond chance, so it must also be large.
constexpr double kClearlyMoreLoss = 1.5;
// A term this much smaller than the sum so far cannot change a comparison.
constexpr double kNegligibleTerm = 1e-6;
// Far above any bound that the sum is compared with, so it need not be exact from here on.
constexpr double kPlainlyChance = 0.1;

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
  // Adds up the chances of this split of the losses and of all more uneven ones. They fall fast.
  for (; term > kNegligibleTerm * chance && chance < kPlainlyChance; ++worse.lost, --better.lost) {
    chance += term;
    if (better.lost == 0 || worse.received() == 0) break;
    term *= ratio(worse.received(), worse.lost + 1) * ratio(better.lost, better.received() + 1);
  }
  return chance;
}

bool loses_clearly_more(Losses worse, Losses better) {
  return worse.fraction() > kClearlyMoreLoss * better.fraction() &&
         chance_of_gap(worse, better) < kAlmostImpossible;
}

double chance_of_missing_route(std::size_t some, std::size_t flows, std::size_t other_flows) {
  // If all of one report's flows take a route that the other lacks, that counts as a real
  // difference, however few the flows.
  return some == flows ? 0 : chance_of_gap({flows, some}, {other_flows, 0});
}

double chance_of_none(double chance_each, std::uint64_t tries) {
  return std::pow(1 - chance_each, static_cast<double>(tries));
}

}  // namespace whystall
