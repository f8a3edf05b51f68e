#include "config/member_list.h"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "base/address.h"
#include "base/text.h"
#include "config/web.h"
#include "config/yaml_documents.h"

namespace whystall {
namespace {

using Hosts = std::vector<std::string>;

constexpr std::size_t kLongestHostName = 253;  // as in DNS
// A pattern is copied for each host that it expands to, so its length bounds that work.
constexpr std::size_t kLongestPattern = kLargestMemberFile / 64;
// Each pair of brackets is one level of recursion.
constexpr std::ptrdiff_t kMostBrackets = 8;

Failure too_many_hosts() {
  return fail(ErrorKind::bad_input, fmt::format("there are more than {} hosts", kMostMembers),
              "give each part of the cluster a list of its own");
}

Failure not_a_host(std::string_view text) {
  return fail(ErrorKind::bad_input,
              fmt::format("'{}' is not a host or a list of hosts", text.substr(0, 80)),
              "write it like gpu[001-128],10.0.0.7");
}

Result<> add_host(std::string_view text, Hosts& hosts) {
  std::string host(text);
  if (const auto with_port = parse_listen_address(text)) host = with_port->host;
  const auto is_name_character = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  if (const auto address = IpAddress::parse(host)) {
    host = address->text();
  } else if (host.empty() || host.size() > kLongestHostName ||
             !std::ranges::all_of(host, is_name_character)) {
    return not_a_host(text);
  }
  if (hosts.size() == kMostMembers) return too_many_hosts();
  hosts.push_back(std::move(host));
  return {};
}

// Each pair of brackets holds numbers and ranges, which keep their leading zeros.
Result<> expand_hosts(const std::string& pattern, Hosts& hosts) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']');
  if (open == std::string::npos || pattern.find(':') < close) return add_host(pattern, hosts);
  if (close == std::string::npos || close < open || pattern.size() > kLongestPattern ||
      std::ranges::count(pattern, '[') > kMostBrackets) {
    return not_a_host(pattern);
  }
  const auto ranges = split(std::string_view(pattern).substr(open + 1, close - open - 1), ", ");
  if (ranges.empty()) return not_a_host(pattern);
  for (const std::string_view range : ranges) {
    const std::string_view low = range.substr(0, range.find('-'));
    const auto first = parse_number<std::uint32_t>(low);
    const auto last =
        low == range ? first : parse_number<std::uint32_t>(range.substr(low.size() + 1));
    if (!first || !last || *last < *first) return not_a_host(pattern);
    for (std::uint64_t number = *first; number <= *last; ++number) {
      const std::string name = fmt::format("{}{:0{}}{}", pattern.substr(0, open), number,
                                           low.size(), pattern.substr(close + 1));
      if (auto added = expand_hosts(name, hosts); !added) return added;
    }
  }
  return {};
}

Result<> read_host_line(std::string_view line, Hosts& hosts) {
  std::string pattern;
  bool in_brackets = false;
  for (const char c : std::string(line.substr(0, line.find('#'))) + ' ') {
    in_brackets = c == '[' || (in_brackets && c != ']');
    if (in_brackets || (c != ',' && c != ' ' && c != '\t')) {
      pattern += c;
    } else if (!pattern.empty()) {
      if (auto added = expand_hosts(std::exchange(pattern, {}), hosts); !added) return added;
    }
  }
  return pattern.empty() ? Result<>() : not_a_host(trimmed(pattern));
}

Failure at_line(const std::string& name, std::ptrdiff_t line, const Error& error) {
  return fail(error.kind, fmt::format("{}:{}: {}", name, line + 1, error.what), error.remedy);
}

Result<> read_host_lists(const std::string& text, const std::string& name, Hosts& hosts) {
  for (const std::string_view line : split(text, "\n")) {
    if (auto read = read_host_line(line, hosts); !read)
      return at_line(name, std::count(text.data(), line.data(), '\n'), read.error());
  }
  return {};
}

Result<> read_target_groups(const YAML::Node& groups, const std::string& name, Hosts& hosts) {
  const Error misshapen{ErrorKind::bad_input,
                        "expected a list of groups, each with a list of targets",
                        R"(write it like [{"targets": ["gpu001:10470"]}])"};
  if (groups.IsNull()) return {};
  if (!groups.IsSequence()) return at_line(name, groups.Mark().line, misshapen);
  for (const YAML::Node& group : groups) {
    if (!group.IsMap() || !group["targets"] || group["targets"].IsScalar() ||
        group["targets"].IsMap())
      return at_line(name, group.Mark().line, misshapen);
    for (const YAML::Node& target : group["targets"]) {
      if (auto added = add_host(target.Scalar(), hosts); !added)
        return at_line(name, target.Mark().line, added.error());
    }
  }
  return {};
}

Result<> read_file_sd(std::string text, const std::string& name, Hosts& hosts) {
  std::ranges::replace(text, '\t', ' ');  // JSON may be indented with them, and YAML may not
  try {
    for (const YAML::Node& groups : load_yaml_documents(text)) {
      if (auto read = read_target_groups(groups, name, hosts); !read) return read;
    }
  } catch (const YAML::Exception& error) {
    return at_line(name, error.mark.line,
                   {ErrorKind::bad_input, "not valid JSON or YAML: " + error.msg});
  }
  return {};
}

bool is_file_sd(std::string_view text) {
  for (const std::string_view whole : split(text, "\n")) {
    const std::string_view line = trimmed(whole);
    if (line.empty() || line[0] == '#') continue;
    const bool is_ipv6_host =
        line[0] == '[' && IpAddress::parse(line.substr(1, line.find(']') - 1));
    return std::string_view("[{-").find(line[0]) != std::string_view::npos && !is_ipv6_host;
  }
  return false;
}

// FNV-1a with a final mix. In the order of their names, neighbours would share a rack, and their
// probes would cross no spine. Agents of all releases must agree on this hash.
std::uint64_t place_on_ring(const std::string& host) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : host) hash = (hash ^ static_cast<std::uint8_t>(c)) * 0x100000001b3;
  return (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
}

}  // namespace

Result<Hosts> parse_member_list(std::string_view text, const std::string& name) {
  const std::string clean = clean_saved_text(text);
  Hosts hosts;
  const auto read =
      is_file_sd(clean) ? read_file_sd(clean, name, hosts) : read_host_lists(clean, name, hosts);
  if (!read) return Failure(read.error());
  if (hosts.empty()) return fail(ErrorKind::bad_input, name + " lists no host");
  std::ranges::sort(hosts, {}, [](const std::string& host) {
    return std::pair(place_on_ring(host), std::string_view(host));
  });
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  return hosts;
}

Hosts ring_neighbours(const Hosts& ring, std::size_t self, std::size_t count) {
  Hosts near;
  for (std::size_t step = 1; 2 * step <= std::min(count, ring.size()); ++step) {
    near.push_back(ring[(self + step) % ring.size()]);
    if (2 * step < ring.size()) near.push_back(ring[(self + ring.size() - step) % ring.size()]);
  }
  return near;
}

}  // namespace whystall
