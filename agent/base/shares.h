// Divides what is bounded among users, and each user's part among that user's jobs. Starting more
// jobs therefore gains a user nothing.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace whystall {

using UserId = std::uint32_t;

struct Claimant {
  UserId user = 0;
  std::string job;

  auto operator<=>(const Claimant&) const = default;
};

// Each gets what it asks for, or else as much as any other gets. What nobody asks for is divided
// evenly on top, so the shares add up to the capacity. A demand may be infinite.
std::map<Claimant, double> divide_fairly(double capacity,
                                         const std::map<Claimant, double>& demands);

// For one thing that cannot be divided.
struct Claim {
  Claimant claimant;
  std::size_t size = 1;
};

// Which of the claims fit into the capacity, if users take turns and so do the jobs of each. Among
// equals the earlier claim wins.
std::vector<bool> grant_fairly(std::size_t capacity, const std::vector<Claim>& claims);

}  // namespace whystall
