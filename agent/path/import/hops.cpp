#include "path/import/hops.h"

#include <set>

#include <fmt/core.h>

#include "base/address.h"
#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

// Longer than any DNS name, so only junk is cut.
constexpr std::size_t kLongestName = 300;
// The width at which mtr cuts a host without --report-wide.
constexpr std::size_t kNarrowColumn = 25;

std::string canonical(std::string_view host) {
  const auto address = IpAddress::parse(host);
  return address ? address->text() : std::string(host.substr(0, kLongestName));
}

std::optional<double> loss_of(const std::map<std::string, double>& cells) {
  const double* sent = find_in(cells, "Snt");
  const double* dropped = find_in(cells, "Drop");
  const double* received = find_in(cells, "Rcv");
  if (const double* percent = find_in(cells, "Loss%")) return *percent / 100;
  if (dropped && received) return ratio(*dropped, *dropped + *received);
  if (sent && (dropped || received)) return share(dropped ? *dropped : *sent - *received, *sent);
  return std::nullopt;
}

}  // namespace

std::string note_host(std::string_view host, PathReport& report) {
  const auto words = split(host);
  if (words.empty() || words[0].starts_with("???")) return {};
  // A narrow report cuts the address short, and then the name is all that there is.
  if (words.size() < 2 || !words[1].starts_with('(') || !words[1].ends_with(')') ||
      words[1].size() < 3) {
    // systemd calls every host's first hop "_gateway", so the source is added to tell them apart.
    return words[0] == "_gateway" ? "_gateway@" + report.source : canonical(words[0]);
  }
  std::string address = canonical(words[1].substr(1, words[1].size() - 2));
  if (canonical(words[0]) != address) report.names[address] = canonical(words[0]);
  return address;
}

std::optional<double> parse_figure(std::string_view text, double most) {
  std::string digits(text.ends_with('%') ? text.substr(0, text.size() - 1) : text);
  std::ranges::replace(digits, ',', '.');
  const auto value = parse_number<double>(digits);
  return value && *value >= 0 && *value <= most ? value : std::nullopt;
}

Result<PathHop> mtr_hop(double ttl, std::string_view host,
                        const std::map<std::string, double>& cells, PathReport& report) {
  PathHop hop{{note_host(host, report)}, static_cast<int>(ttl)};
  hop.loss_ratio = loss_of(cells);
  if (hop.loss_ratio > 1) return fail(ErrorKind::bad_input, "the loss is over 100%");
  const double counted = value_in(cells, "Drop") + value_in(cells, "Rcv");
  hop.sent = static_cast<std::uint64_t>(cells.contains("Snt") ? cells.at("Snt")
                                        : cells.contains("Drop") && cells.contains("Rcv") ? counted
                                                                                          : 0);
  if (hop.is_silent() || hop.loss_ratio == 1) return hop;  // mtr prints zeros for missing times
  for (const auto& [title, field] :
       {std::pair("Last", &hop.last), std::pair("Avg", &hop.mean), std::pair("Best", &hop.best),
        std::pair("Wrst", &hop.worst), std::pair("StDev", &hop.stddev)}) {
    if (const double* milliseconds = find_in(cells, title)) *field = *milliseconds / 1000;
  }
  return hop;
}

Result<> append_hop(PathHop hop, Path& path) {
  const int expected = path.hops.empty() ? hop.ttl : path.hops.back().ttl + 1;
  if (hop.ttl < 1 || hop.ttl > kHighestTtl) {
    return fail(ErrorKind::bad_input, fmt::format("there is no hop {}", hop.ttl));
  }
  if (hop.ttl != expected) {
    return fail(ErrorKind::bad_input,
                fmt::format("hop {} stands where hop {} should", hop.ttl, expected));
  }
  path.hops.push_back(std::move(hop));
  return {};
}

void finish_mtr(std::string_view target, Path path, PathReport& report) {
  report.tool = "mtr";
  report.target = canonical(target);
  // A narrow report cuts long names and addresses, which may leave several hops alike.
  std::set<std::string> seen;
  for (PathHop& hop : path.hops) {
    if (hop.address.size() == kNarrowColumn && !seen.insert(hop.address).second) {
      hop.address += fmt::format("~{}", hop.ttl);
    }
  }
  // mtr lists a target that limits its answers again at later TTLs. Drop those rows.
  while (path.hops.size() >= 2 && !path.hops.back().is_silent() &&
         path.hops.back().address == path.hops[path.hops.size() - 2].address) {
    path.hops.pop_back();
  }
  const std::string& last = path.hops.back().address;
  const bool is_another_address =
      IpAddress::parse(last) && IpAddress::parse(target) && last != report.target;
  path.reached = !last.empty() && !is_another_address && !path.loops();
  if (path.reached && last != report.target) {
    if (!target.empty() && !IpAddress::parse(target)) report.names.try_emplace(last, report.target);
    report.target = last;
  }
  report.paths = {std::move(path)};
}

}  // namespace whystall
