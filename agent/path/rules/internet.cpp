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
// mtr's narrow report cuts names at this length, and what is left of their domain says nothing.
constexpr std::size_t kCutNameLength = 25;

bool is_private(const IpAddress& address) {
  const unsigned first = address.storage[0];
  const unsigned second = address.storage[1];
  if (address.is_ipv6()) return (first & 0xe0U) != 0x20;  // all outside 2000::/3
  return first == 10 || first == 127 || first >= 240 || (first == 172 && second >> 4 == 1) ||
         (first == 192 && second == 168) || (first == 169 && second == 254) ||
         (first == 100 && second >> 6 == 1) || (first == 198 && second >> 1 == 9);
}

class Networks {
 public:
  explicit Networks(const PathReport& report) : report_(report) {}

  void add(const std::string& host) {
    const auto address = IpAddress::parse(host);
    if (!address) return add_name(host);
    // The usual sizes of an allocation: a /16, or a /32 in IPv6.
    const Bytes prefix = address->bytes().first(address->is_ipv6() ? 4 : 2);
    prefixes_.insert(is_private(*address) ? std::string(kOwnSite)
                                          : std::string(prefix.begin(), prefix.end()));
    if (!is_private(*address)) add_name(value_in(report_.names, host));
  }

  bool are_several() const { return prefixes_.size() > 1 || domains_.size() > 1; }

 private:
  void add_name(const std::string& name) {
    const std::string lower = lower_case(name);
    const auto labels = split(lower, ".");
    if (labels.size() < 2 || name.size() == kCutNameLength || name.starts_with("_gateway")) return;
    const std::string_view top = labels.back();
    if (top.size() < 2 || top.find_first_of("0123456789*") != std::string_view::npos ||
        top.starts_with("xx")) {
      return;  // an address that was masked by hand
    }
    if (top == "home" || top == "lan" || top == "box" || top == "local" || top == "localdomain" ||
        top == "internal") {
      prefixes_.emplace(kOwnSite);
      domains_.emplace(kOwnSite);
    } else {
      domains_.insert(std::string(labels[labels.size() - 2]).append(".").append(top));
    }
  }

  const PathReport& report_;
  std::set<std::string> prefixes_;
  std::set<std::string> domains_;
};

}  // namespace

bool is_on_the_internet(const PathReport& report, const Path& path, std::size_t hop) {
  // Our own traces start on a node, so their private hops are the data centre's.
  const auto address = IpAddress::parse(path.hops[hop].address);
  if (!path.flows.empty() && address && is_private(*address)) return false;

  Networks networks(report);
  const std::size_t routers = path.hops.size() - (path.reached ? 1 : 0);
  for (std::size_t i = 0; i < routers; ++i) networks.add(path.hops[i].address);
  // Hosts with public addresses may hang on private switches. So the target counts only for its
  // own link, or if the way to it is not all known.
  if (hop == routers || !path.reached || std::ranges::any_of(path.hops, &PathHop::is_silent)) {
    networks.add(report.target);
  }
  return networks.are_several();
}

}  // namespace whystall
