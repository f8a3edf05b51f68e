// No report says who owns a hop, so networks are told apart by their addresses and their domains.
// One public network alone proves nothing, since data centres have those too.
#include "path/rules/internet.h"

#include <set>

#include "base/address.h"
#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

constexpr std::string_view kOwnSite = "private";
// mtr's narrow report cuts names at this length, which may take their domain with it.
constexpr std::size_t kCutNameLength = 25;
// In seconds. What answers sooner is within 100 km of fibre.
constexpr double kNearby = 0.001;

bool is_private(const IpAddress& address) {
  const unsigned first = address.storage[0];
  const unsigned second = address.storage[1];
  if (address.is_ipv6()) return (first & 0xe0U) != 0x20;  // all outside 2000::/3
  return first == 10 || first == 127 || first >= 240 || (first == 172 && second >> 4 == 1) ||
         (first == 192 && second == 168) || (first == 169 && second == 254) ||
         (first == 100 && second >> 6 == 1) || (first == 198 && second >> 1 == 9);
}

// The usual sizes of an allocation: a /16, or a /32 in IPv6.
std::string prefix_of(const IpAddress& address) {
  const Bytes prefix = address.bytes().first(address.is_ipv6() ? 4 : 2);
  return is_private(address) ? std::string(kOwnSite) : std::string(prefix.begin(), prefix.end());
}

// Empty if the name does not show it.
std::string domain_in(const std::string& name) {
  const std::string lower = lower_case(name);
  const auto labels = split(lower, ".");
  if (labels.size() < 2 || name.size() == kCutNameLength || name.starts_with("_gateway")) return {};
  const std::string_view top = labels.back();
  if (top.size() < 2 || top.find_first_of("0123456789*") != std::string_view::npos ||
      top.starts_with("xx")) {
    return {};  // an address that was masked by hand
  }
  const bool is_own = top == "home" || top == "lan" || top == "box" || top == "local" ||
                      top == "localdomain" || top == "internal";
  return is_own ? std::string(kOwnSite)
                : std::string(labels[labels.size() - 2]).append(".").append(top);
}

std::string network_of(const std::string& host) {
  const auto address = IpAddress::parse(host);
  return address ? prefix_of(*address) : domain_in(host);
}

bool is_cut_name(const std::string& host) {
  return host.size() == kCutNameLength && !IpAddress::parse(host);
}

// The names of one network have some label in common after the first, even if they are cut.
bool are_unrelated(std::string_view cut, std::string_view other) {
  const auto ours = split(cut, ".");
  const auto theirs = split(other, ".");
  const auto are_alike = [](std::string_view a, std::string_view b) {
    return a.starts_with(b) || b.starts_with(a);
  };
  return ours.size() > 2 && theirs.size() > 2 &&
         std::find_first_of(ours.begin() + 1, ours.end(), theirs.begin() + 1, theirs.end(),
                            are_alike) == ours.end();
}

class Networks {
 public:
  explicit Networks(const PathReport& report) : report_(report) {}

  void add(const std::string& host) {
    const auto address = IpAddress::parse(host);
    if (!address) return add_name(host);
    prefixes_.insert(prefix_of(*address));
    if (!is_private(*address)) add_name(value_in(report_.names, host));
  }

  void forget_own_site() {
    prefixes_.erase(std::string(kOwnSite));
    domains_.erase(std::string(kOwnSite));
  }

  bool are_several() const {
    if (prefixes_.size() > 1 || domains_.size() > 1) return true;
    const auto cut = std::ranges::find_if(names_, is_cut_name);
    return cut != names_.end() && std::ranges::any_of(names_, [&](const std::string& name) {
             return are_unrelated(*cut, name);
           });
  }

 private:
  void add_name(const std::string& name) {
    const std::string domain = domain_in(name);
    if (domain == kOwnSite) prefixes_.insert(domain);
    if (!domain.empty()) domains_.insert(domain);
    if (!domain.empty() || (is_cut_name(name) && std::ranges::count(name, '.') > 1)) {
      names_.push_back(name);
    }
  }

  const PathReport& report_;
  std::set<std::string> prefixes_;
  std::set<std::string> domains_;
  std::vector<std::string> names_;
};

bool is_nearby(const PathHop& hop) { return hop.best.value_or(kNearby) < kNearby; }

// The internet leads to no private address, and a site may number the way between its hosts as it
// likes.
bool has_both_ends_in_a_site(const PathReport& report, const Path& path) {
  const auto arrives_at_once = [](const Path& one) {
    return one.reached && is_nearby(one.hops.back());
  };
  if (std::ranges::any_of(report.paths, arrives_at_once)) return true;
  const std::string far = network_of(report.target);
  if (far == kOwnSite) return path.reached;
  return !far.empty() && (far == network_of(report.source) ||
                          (path.hops[0].ttl == 1 && far == network_of(path.hops[0].address)));
}

}  // namespace

bool is_on_the_internet(const PathReport& report, const Path& path, std::size_t hop) {
  if (has_both_ends_in_a_site(report, path) ||
      std::ranges::any_of(std::span(path.hops).subspan(hop), is_nearby)) {
    return false;
  }
  // Our own traces start on a node, so their first hop and their private ones are the site's.
  const bool is_ours = !path.flows.empty();
  if (is_ours && (hop == 0 || network_of(path.hops[hop].address) == kOwnSite)) return false;

  Networks networks(report);
  const std::size_t routers = path.hops.size() - (path.reached ? 1 : 0);
  for (std::size_t i = 0; i < routers; ++i) networks.add(path.hops[i].address);
  // Hosts with public addresses may hang on private switches. So the target counts only for its
  // own link, or if the way to it is not all known.
  const auto is_unknown = [](const PathHop& one) {
    return one.is_silent() || is_cut_name(one.address);
  };
  if (hop == routers || !path.reached || std::ranges::any_of(path.hops, is_unknown)) {
    networks.add(report.target);
  }
  if (is_ours) networks.forget_own_site();
  return networks.are_several();
}

bool follows_private_hops(const Path& path, std::size_t hop) {
  return path.hops[0].ttl == 1 &&
         std::ranges::all_of(std::span(path.hops).first(hop), [](const PathHop& one) {
           return one.is_silent() || one.address.starts_with("_gateway") ||
                  network_of(one.address) == kOwnSite;
         });
}

}  // namespace whystall
