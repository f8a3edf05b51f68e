// Tells a limit on a device's own answers from the loss of packets.
//
// A rate limit gives as many answers a second however fast it is asked. Real loss takes the same
// share at any rate. Asking faster shows which in a second; asking slower would take minutes.
#pragma once

#include <set>

#include "path/model/path.h"

namespace whystall {

enum class LossNature : std::uint8_t { unchecked, rate_limit, steady_share };

LossNature nature_of_loss(const PathReport& report, const std::string& address);

struct ResponderLosses {
  Losses losses;
  std::set<int> ttls;
};

// For each address, over all the paths that it is on.
std::map<std::string, ResponderLosses> losses_by_responder(const std::vector<Path>& paths);
// How many probes were sent with any of these TTLs.
std::uint64_t probes_with(const std::set<int>& ttls, const std::vector<Path>& paths);

// The answers to a rate check's fast probes.
struct FastAnswers {
  std::map<std::pair<FlowId, int>, Losses> counted;  // by flow and TTL
  std::map<std::string, int> heard;                  // the TTL of each address that answered

  // `counts` is false while the check only uses up a limiter's saved burst.
  void add(const ProbeOutcome& outcome, bool counts);
};

// One for each responder that lost some of the usual probes and was sent fast ones.
std::vector<RateCheck> rate_checks_from(const std::vector<Path>& usual, double usual_seconds,
                                        const FastAnswers& fast, double fast_seconds);

// The check that the target answered, if any.
const ProtocolCheck* answered_check(const PathReport& report);

}  // namespace whystall
