// Whether a difference in counts could be chance.
#pragma once

#include "path/model/path.h"

namespace whystall {

inline constexpr double kUnlikely = 0.02;
inline constexpr double kAlmostImpossible = 1e-4;

// The chance that `worse` would lose so much more than `better`, if both lost alike.
double chance_of_gap(Losses worse, Losses better);

// Lost more by half, at least, and beyond any doubt.
bool loses_clearly_more(Losses worse, Losses better);

// The chance that hashing alone puts `some` of one report's flows on a route, and none of
// another's.
double chance_of_missing_route(std::size_t some, std::size_t flows, std::size_t other_flows);

// The chance of no success in so many tries.
double chance_of_none(double chance_each, std::uint64_t tries);

}  // namespace whystall
