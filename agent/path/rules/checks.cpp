#include "path/rules/checks.h"

#include "base/maps.h"

namespace whystall {
namespace {

// A responder that leaves more than this share unanswered gives only a trickle of answers, as under
// Linux's default limit of one ICMP error a second.
constexpr double kTrickle = 0.9;
// A check aims at four times the usual rate. If it did not reach half of that, it shows nothing.
constexpr double kLeastSpeedUp = 2;
// At twice the rate, a limit halves the share that is answered, while real loss leaves it as it
// was. This bound lies between the two.
constexpr double kSmallerShare = 0.7;
// At twice the rate, real loss doubles the answers a second, while a limit leaves them as they
// were. This bound lies between the two.
constexpr double kNoMoreAnswers = 1.6;

}  // namespace

LossNature nature_of_loss(const PathReport& report, const std::string& address) {
  // Room for chance where the counts are small, and for the burst that a limiter allows.
  constexpr double kSpareAnswers = 10;
  const auto check = std::ranges::find(report.rate_checks, address, &RateCheck::address);
  if (check == report.rate_checks.end()) return LossNature::unchecked;
  const Losses& usual = check->usual;
  const Losses& fast = check->fast;
  if (ratio(fast.sent, check->fast_seconds) <
      kLeastSpeedUp * ratio(usual.sent, check->usual_seconds)) {
    return LossNature::unchecked;
  }
  const bool answers_a_smaller_share =
      1 - fast.fraction() <= kSmallerShare * (1 - usual.fraction());
  // If the answers grew with the rate, then any limit lies far above the usual rate, and did not
  // cause the usual loss.
  const bool answers_no_more =
      static_cast<double>(fast.received()) <=
      kNoMoreAnswers * ratio(usual.received(), check->usual_seconds) * check->fast_seconds +
          kSpareAnswers;
  // A trickle has too few answers to compare shares, so it passes for a limit by itself.
  const bool answers_a_trickle = fast.fraction() > kTrickle;
  return check->answered && answers_no_more && (answers_a_smaller_share || answers_a_trickle)
             ? LossNature::rate_limit
             : LossNature::steady_share;
}

std::map<std::string, ResponderLosses> losses_by_responder(const std::vector<Path>& paths) {
  std::map<std::string, ResponderLosses> responders;
  for (const Path& path : paths) {
    for (const PathHop& hop : path.hops) {
      if (hop.is_silent()) continue;
      responders[hop.address].losses += hop.losses();
      responders[hop.address].ttls.insert(hop.ttl);
    }
  }
  return responders;
}

std::uint64_t probes_with(const std::set<int>& ttls, const std::vector<Path>& paths) {
  std::uint64_t sent = 0;
  for (const Path& path : paths) {
    for (const PathHop& hop : path.hops) sent += ttls.contains(hop.ttl) ? hop.sent : 0;
    if (path.reached || path.hops.empty()) continue;
    // The rows after a dead end are left out, but were probed as often.
    for (const int ttl : ttls) sent += ttl > path.hops.back().ttl ? path.hops.back().sent : 0;
  }
  return sent;
}

void FastAnswers::add(const ProbeOutcome& outcome, bool counts) {
  if (outcome.answer != Answer::none) heard[outcome.address] = outcome.ttl;
  if (counts) counted[{outcome.flow, outcome.ttl}] += outcome.as_losses();
}

std::vector<RateCheck> rate_checks_from(const std::vector<Path>& usual, double usual_seconds,
                                        const FastAnswers& fast, double fast_seconds) {
  std::map<std::string, Losses> fast_losses;
  for (const Path& path : usual) {
    for (const PathHop& hop : path.hops) {
      for (const FlowId flow : path.flows) {
        fast_losses[hop.address] += value_in(fast.counted, std::pair(flow, hop.ttl));
      }
    }
  }
  // The ports of one switch share its limit, so one port may get no answer while another at the
  // same TTL gets a trickle. That port still counts as answering.
  std::set<int> trickling;
  for (const auto& [address, ttl] : fast.heard) {
    const Losses losses = fast_losses[address];
    if (losses.sent == 0 || losses.fraction() > kTrickle) trickling.insert(ttl);
  }
  std::vector<RateCheck> checks;
  for (const auto& [address, responder] : losses_by_responder(usual)) {
    if (responder.losses.lost == 0 || fast_losses[address].sent == 0) continue;
    checks.push_back({address, responder.losses, usual_seconds, fast_losses[address], fast_seconds,
                      fast.heard.contains(address) || trickling.contains(*responder.ttls.begin())});
  }
  return checks;
}

const ProtocolCheck* answered_check(const PathReport& report) {
  for (const ProtocolCheck& check : report.protocol_checks) {
    if (check.losses.received() > 0) return &check;
  }
  return nullptr;
}

}  // namespace whystall
