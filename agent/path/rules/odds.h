// Whether a difference in counts could be chance.
#pragma once

#include "path/model/path.h"

namespace whystall {

// A hop that leaves most probes unanswered is probably rate-limited, so its silence proves little.
inline constexpr double kSeldomAnswers = 0.5;
// The usual bound on chance, as for clearing a link of a fault. A stricter one would take more
// probes or flows than a short trace has.
inline constexpr double kUnlikely = 0.02;
// For comparisons that are made for every hop of every path, where the usual bound would be met by
// chance somewhere.
inline constexpr double kAlmostImpossible = 1e-4;

// The chance that `worse` would lose so much more than `better`, if both lost alike.
double chance_of_gap(Losses worse, Losses better);

// Whether `worse` lost a clearly larger share than `better`, by a gap that cannot be chance.
bool loses_clearly_more(Losses worse, Losses better);

// The chance that hashing alone puts `some` of one report's flows on a route, and none of
// another's.
double chance_of_missing_route(std::size_t some, std::size_t flows, std::size_t other_flows);

// The chance of no success in so many tries.
double chance_of_none(double chance_each, std::uint64_t tries);

}  // namespace whystall
