// Compares reports of opposite directions: it pairs them up, uses one to place a fault that the
// other could see only on its way back, and checks whether the routes mirror each other.
//
// The two directions show different addresses for the same link, and no report gives a netmask. So
// subnets are guessed from common practice: /31 or /30 between switches, /24 or /64 for hosts.
#include "path/rules/directions.h"

#include <set>

#include <fmt/core.h>

#include "base/address.h"
#include "base/maps.h"
#include "path/rules/checks.h"
#include "path/rules/odds.h"

namespace whystall {
namespace {

// A fault explains a symptom of up to this many times its size: both sizes are rough estimates from
// separate runs.
constexpr double kLargestSizeGap = 3;
// Routes are called asymmetric only if hashing is less likely than this to explain the difference.
// It is looser than kAlmostImpossible, since a report has few flows to count.
constexpr double kHashingMayExplain = 10 * kAlmostImpossible;

// The host bits of the usual subnet for hosts: a /64 or a /24.
int lan_bits(const IpAddress& address) { return address.is_ipv6() ? 64 : 8; }

// "node7" for "node7.cluster.example"; empty for an address.
std::string host_part(const std::string& name) {
  return IpAddress::parse(name) ? "" : name.substr(0, name.find('.'));
}

enum class Match : std::uint8_t { no, by_subnet, sure };

std::string first_hop_of(const PathReport& report) {
  const bool has_it =
      !report.paths.empty() && !report.paths[0].hops.empty() && report.paths[0].hops[0].ttl == 1;
  return has_it ? report.paths[0].hops[0].address : "";
}

// mtr names its source but gives no address, and traceroute gives neither. There, a first hop on
// the other report's target's subnet will do.
Match starts_at_target_of(const PathReport& report, const PathReport& other) {
  if (IpAddress::parse(report.source) && IpAddress::parse(other.target)) {
    return report.source == other.target ? Match::sure : Match::no;
  }
  const std::string name = host_part(report.source);
  if (!name.empty() &&
      (name == host_part(other.target) || name == host_part(value_in(other.names, other.target)))) {
    return Match::sure;
  }
  const auto gateway = IpAddress::parse(first_hop_of(report));
  const auto target = IpAddress::parse(other.target);
  const bool is_near = gateway && target && gateway->distance_to(*target) <= lan_bits(*target);
  return is_near && first_hop_of(report) != first_hop_of(other) ? Match::by_subnet : Match::no;
}

Match opposition(const PathReport& one, const PathReport& other) {
  if (one.target == other.target) return Match::no;
  const Match match = std::min(starts_at_target_of(one, other), starts_at_target_of(other, one));
  // Two hosts on one subnet pass the subnet test whichever way their reports run, so it proves
  // nothing for them.
  const auto ours = IpAddress::parse(one.target);
  const auto theirs = IpAddress::parse(other.target);
  const bool are_neighbours = ours && theirs && ours->distance_to(*theirs) <= lan_bits(*ours);
  return match == Match::by_subnet && are_neighbours ? Match::no : match;
}

// A switch answers from the port that the probe came in at, so the two directions show the two ends
// of each link, and only their shared subnet ties them together.
class Mirror {
 public:
  Mirror(const PathReport& there, const PathReport& back) {
    std::map<std::string, int> on_lan;
    for (const PathReport* report : {&there, &back}) {
      for (const auto& [address, responder] : losses_by_responder(report->paths)) {
        if (const auto parsed = IpAddress::parse(address))
          ++on_lan[subnet_of(*parsed, lan_bits(*parsed))];
      }
    }
    for (const PathReport* report : {&there, &back}) {
      for (const Path& path : report->paths) {
        for (const PathHop& hop : path.hops) {
          note(hop.address, on_lan, ports_[&hop]);
          for (const Responder& other : hop.others) note(other.address, on_lan, ports_[&hop]);
        }
      }
    }
  }

  // Whether `back` crosses the links of `there` in reverse; nothing if too few hops answer to tell.
  std::optional<bool> matches(const Path& there, const Path& back) const {
    const std::size_t length = there.hops.size();
    if (there.hops.back().ttl != back.hops.back().ttl) return false;
    if (length != back.hops.size() || there.hops.back().ttl != std::ssize(there.hops))
      return std::nullopt;
    std::optional<bool> verdict = length <= 2 ? std::optional(true) : std::nullopt;
    // Link i joins hops i - 1 and i. The first and the last link are the hosts' own.
    for (std::size_t i = 1; i + 1 < length; ++i) {
      const Ports& far_end = ports_.at(&there.hops[i]);
      const Ports& near_end = ports_.at(&back.hops[length - 1 - i]);
      // Unnumbered switches answer from one address in every direction.
      if (overlap(far_end.subnets, near_end.subnets) ||
          overlap(far_end.addresses, ports_.at(&back.hops[length - 2 - i]).addresses)) {
        verdict = true;
      } else if (!far_end.subnets.empty() && !near_end.subnets.empty()) {
        return false;
      }
    }
    return verdict;
  }

 private:
  struct Ports {
    std::set<std::string> addresses;
    std::set<std::string> subnets;  // that they may be on
  };

  static std::string subnet_of(IpAddress address, int host_bits) {
    for (int bit = 0; bit < host_bits; ++bit) {
      address.storage[address.bytes().size() - 1 - static_cast<std::size_t>(bit / 8)] &=
          static_cast<std::uint8_t>(~(1U << bit % 8));
    }
    return fmt::format("{}+{}", address.text(), host_bits);
  }

  // Notes an address, and the subnets that it may share with the other end of its link: its /31;
  // its /30, if it is one of the two hosts there; and its LAN, if we know no third address in that.
  static void note(const std::string& text, const std::map<std::string, int>& on_lan,
                   Ports& ports) {
    // An imported hop may list hundreds of responders, and every pair of paths is compared.
    constexpr std::size_t kMostCompared = 16;
    if (text.empty() || ports.addresses.size() == kMostCompared) return;
    ports.addresses.insert(text);
    const auto address = IpAddress::parse(text);
    if (!address) return;
    ports.subnets.insert(subnet_of(*address, 1));
    if (const int host = address->bytes().back() % 4; host == 1 || host == 2) {
      ports.subnets.insert(subnet_of(*address, 2));
    }
    const std::string lan = subnet_of(*address, lan_bits(*address));
    if (value_in(on_lan, lan) <= 2) ports.subnets.insert(lan);
  }

  static bool overlap(const std::set<std::string>& a, const std::set<std::string>& b) {
    return std::ranges::any_of(a, [&](const std::string& one) { return b.contains(one); });
  }

  std::map<const PathHop*, Ports> ports_;
};

bool may_be_on_the_way_back(const Fault& fault) { return fault.place >= Place::last_link_or_back; }

bool explains(const Fault& placed, const Symptom& there, const Fault& fault, const Symptom& back) {
  // A fault far smaller than the symptom does not explain it.
  if (may_be_on_the_way_back(placed) || placed.place == Place::likely_link ||
      kLargestSizeGap * there.size < back.size)
    return false;
  if (may_be_on_the_way_back(fault)) {
    // A fault on the first link is that host's own, so a guess by subnet is not enough to say that
    // the host is the other report's target.
    const Match needed = there.last == 0 ? Match::sure : Match::by_subnet;
    return opposition(*there.report, *back.report) >= needed;
  }
  // Where the answers come back the way the probes went, one cable shows in both reports.
  return &placed < &fault && there.report->paths.size() + back.report->paths.size() == 2 &&
         there.last + back.last + 1 == back.path->hops.size() &&
         are_opposite(*there.report, *back.report) &&
         Mirror(*there.report, *back.report).matches(*there.path, *back.path).value_or(false);
}

struct Unmatched {
  std::vector<const Path*> paths;
  std::size_t flows = 0;
  std::size_t compared = 0;  // flows
};

Unmatched unmatched(const Mirror& mirror, const PathReport& there, const PathReport& back) {
  Unmatched result;
  for (const Path& path : there.paths) {
    bool matched = false;
    bool known = path.reached && back.any_reached();
    for (const Path& other : back.paths) {
      if (!path.reached || !other.reached) continue;
      const auto verdict = mirror.matches(path, other);
      matched |= verdict.value_or(false);
      known &= verdict.has_value();
    }
    if (matched || known) result.compared += path.flow_count();
    if (matched || !known) continue;
    result.paths.push_back(&path);
    result.flows += path.flow_count();
  }
  return result;
}

std::string route_text(const PathReport& report, const Path& path) {
  std::string text;
  for (const PathHop& hop : path.hops) {
    text += (text.empty() ? "" : " -> ") + (hop.is_silent() ? "*" : report.label(hop.address));
  }
  return text;
}

}  // namespace

bool are_opposite(const PathReport& one, const PathReport& other) {
  return opposition(one, other) != Match::no;
}

void place_by_opposite_reports(std::vector<Fault>& faults) {
  // Only a report's worst fault with a place on the way out is used to explain other reports.
  std::map<const PathReport*, std::pair<Fault*, Symptom>> worst;
  for (Fault& fault : faults) {
    for (const Symptom& symptom : fault.symptoms) {
      if (may_be_on_the_way_back(fault)) continue;
      auto& entry = worst.try_emplace(symptom.report, &fault, symptom).first->second;
      if (symptom.size > entry.second.size) entry = {&fault, symptom};
    }
  }
  for (Fault& fault : faults) {
    std::vector<Symptom> unexplained;
    for (const Symptom& symptom : fault.symptoms) {
      const auto found = std::ranges::find_if(worst, [&](const auto& entry) {
        const auto& [placed, there] = entry.second;
        return there.report != symptom.report && !placed->symptoms.empty() &&
               explains(*placed, there, fault, symptom);
      });
      if (found == worst.end()) {
        unexplained.push_back(symptom);
      } else if (auto& told = found->second.first->explains;
                 std::ranges::count(told, symptom.report) == 0) {
        told.push_back(symptom.report);
      }
    }
    fault.symptoms = std::move(unexplained);
  }
  std::erase_if(faults, [](const Fault& fault) { return fault.symptoms.empty(); });
}

void judge_symmetry(const PathReport& there, const PathReport& back, PathJudgement& judgement) {
  const Mirror mirror(there, back);
  const std::string ends = there.label(back.target) + " and " + there.label(there.target);
  bool compared = false;
  for (const auto& [one, other] : {std::pair(&there, &back), std::pair(&back, &there)}) {
    const Unmatched odd = unmatched(mirror, *one, *other);
    compared |= odd.compared > 0;
    // A little-used path may lack a mirror only because no flow of the other direction hashed onto
    // it.
    if (odd.flows == 0 || chance_of_missing_route(odd.flows, odd.compared, other->flow_count()) >
                              kHashingMayExplain) {
      continue;
    }
    PathFinding finding{PathProblem::asymmetric, Severity::warning, back.target, there.target};
    finding.text = fmt::format(
        "the routes between {} are asymmetric: {} {}, and nothing comes back that way. Back, it is "
        "{}.",
        ends,
        odd.compared > 1
            ? fmt::format("{} of {} flows have no mirror; one takes", odd.flows, odd.compared)
            : "one direction takes",
        route_text(*one, *odd.paths[0]),
        route_text(*other, *std::ranges::find_if(other->paths, &Path::reached)));
    finding.advice =
        "read each direction's loss and delay from its own report; if this was not "
        "planned, compare the two ends' routes";
    judgement.findings.push_back(std::move(finding));
    return;
  }
  judgement.notes.push_back(
      compared ? fmt::format("The routes between {} are symmetric.", ends)
               : fmt::format("Too few hops answer with an address to tell whether the routes "
                             "between {} are symmetric.",
                             ends));
}

}  // namespace whystall
