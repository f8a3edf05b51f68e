#include "path/import/draft.h"

#include <set>

#include <fmt/core.h>

#include "base/address.h"
#include "base/maps.h"
#include "base/text.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

// Longer than any DNS name, so only junk is cut.
constexpr std::size_t kLongestName = 300;
// The width at which mtr cuts a host without --report-wide.
constexpr std::size_t kNarrowColumn = 25;
// A router asks for a dead host's MAC for longer than this before it refuses a probe.
constexpr double kArpSeconds = 0.9;

std::string canonical(std::string_view host) {
  const auto address = IpAddress::parse(host);
  return address ? address->text() : std::string(host.substr(0, kLongestName));
}

std::optional<double> loss_of(const Figures& figures) {
  const double* sent = find_in(figures, "Snt");
  const double* dropped = find_in(figures, "Drop");
  const double* received = find_in(figures, "Rcv");
  if (const double* percent = find_in(figures, "Loss%")) return *percent / 100;
  if (dropped && received) return ratio(*dropped, *dropped + *received);
  if (sent && (dropped || received)) return share(dropped ? *dropped : *sent - *received, *sent);
  return std::nullopt;
}

// mtr's screen writes 123,400 as "123k4".
std::optional<double> parse_count(std::string_view cell) {
  const std::size_t mark = cell.find_first_of("kM");
  if (mark == std::string_view::npos) return parse_figure(cell);
  return parse_figure(fmt::format("{}.{}e{}", cell.substr(0, mark), cell.substr(mark + 1),
                                  cell[mark] == 'k' ? 3 : 6));
}

// As in "10.1.x.x", "***.***.***.***", "<my host>", "SERVER" and "hidden".
bool is_masked(std::string_view host) {
  const auto is_mask = [](std::string_view part) {
    return part.find_first_not_of("xX*") == std::string_view::npos;
  };
  return host.find_first_of("<([ ") != std::string_view::npos ||
         std::ranges::any_of(split(host, ".:"), is_mask) ||
         (!host.empty() &&
          host.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_-#") == std::string_view::npos) ||
         matches_any(lower_case(host),
                     {"*redact*", "*hidden*", "*masked*", "*removed*", "*censor*"});
}

// The error that mtr or WinMTR prints in place of a host, if it is one.
std::string refusal_in(std::string_view host, std::string_view tool) {
  if (is_mtr_message(host) && host != "(waiting for reply)") {
    return std::string(host.substr(1, host.size() - 2));
  }
  const bool is_winmtrs = tool == "WinMTR" && host.size() < kLongestName &&
                          (host.ends_with(" unreachable.") || host == "General failure.");
  return is_winmtrs ? std::string(host.substr(0, host.size() - 1)) : "";
}

// The rows after a refusal that names no router only repeat it, or are silent.
void end_at_nameless_refusal(Path& path) {
  for (std::size_t i = path.answering_length(); i < path.hops.size(); ++i) {
    if (!path.hops[i].refusal.empty()) path.hops.resize(i + 1);
  }
}

// "isp.net" from "ae1.isp.net"; empty for an address or a short name.
std::string domain_of(const std::string& host) {
  const Words labels = split(host, ".");
  return labels.size() < 3 || IpAddress::parse(host) ? "" : joined(WordSpan(labels).last(2));
}

// A last hop in the domain of the router before it, away from the source's, is most likely another
// router of that carrier.
bool ends_among_routers(const Path& path) {
  const std::string domain = domain_of(path.hops.back().address);
  const auto first = std::ranges::find_if(
      path.hops, [](const PathHop& hop) { return !domain_of(hop.address).empty(); });
  return path.hops.size() > 2 && !domain.empty() &&
         domain_of(path.hops[path.hops.size() - 2].address) == domain &&
         domain_of(first->address) != domain;
}

// Cutting or masking may leave several hops alike, which would pass for a loop.
void part_lookalikes(Path& path, bool is_mtr) {
  std::set<std::string> seen;
  for (PathHop& hop : path.hops) {
    const bool is_partial =
        (is_mtr && hop.address.size() == kNarrowColumn) || is_masked(hop.address);
    if (is_partial && !seen.insert(hop.address).second) hop.address += fmt::format("~{}", hop.ttl);
  }
}

// mtr may list a target again at later TTLs, and those rows go. It lists a router again that
// cannot find the target, and gives no sign of that but the time.
void settle_repeats(Path& path) {
  while (path.hops.size() >= 2 && !path.hops.back().is_silent()) {
    PathHop& last = path.hops.back();
    const PathHop& before = path.hops[path.hops.size() - 2];
    if (last.address != before.address) return;
    if (last.mean && before.mean && *last.mean > kArpSeconds && *before.mean < kArpSeconds / 2) {
      last.refusal = "host unreachable";
      return;
    }
    path.hops.pop_back();
  }
}

bool is_named_target(const PathReport& report, const std::string& address) {
  return !address.empty() && !report.target.empty() &&
         (address == report.target || value_in(report.names, address) == report.target ||
          value_in(report.names, report.target) == address);
}

// A name cannot be held against an address, nor against another name of the same host.
bool is_another_address(const std::string& address, const std::string& target) {
  return IpAddress::parse(address) && IpAddress::parse(target) &&
         !(address.size() == kNarrowColumn && target.starts_with(address));
}

}  // namespace

std::string mtr_title(std::string_view title) {
  static const std::map<std::string, std::string> others{
      {"loss", "Loss%"}, {"loss_pct", "Loss%"}, {"sent", "Snt"},    {"recv", "Rcv"},
      {"avrg", "Avg"},   {"worst", "Wrst"},     {"stddev", "StDev"}};
  const std::string lower = lower_case(title);
  for (const char* column : kMtrColumns) {
    if (lower == lower_case(column)) return column;
  }
  return value_in(others, lower);
}

Result<> add_figure(std::string_view title, std::string_view cell, Figures& figures) {
  const std::string column = mtr_title(title);
  if (column.empty() || cell == "???") return {};
  const auto figure = column == "Snt" || column == "Rcv" ? parse_count(cell) : parse_figure(cell);
  if (!figure || (cell.ends_with('%') && column != "Loss%")) {
    return fail(ErrorKind::bad_input, fmt::format("its {} is not a figure", column));
  }
  figures[column] = *figure;
  return {};
}

Result<> append_hop(PathHop hop, Path& path, bool may_skip_rows) {
  const int expected = path.hops.empty() ? hop.ttl : path.hops.back().ttl + 1;
  if (hop.ttl < 1 || hop.ttl > kHighestTtl) {
    return fail(ErrorKind::bad_input, fmt::format("there is no hop {}", hop.ttl));
  }
  if (hop.ttl < expected || (hop.ttl > expected && !may_skip_rows)) {
    return fail(ErrorKind::bad_input,
                fmt::format("hop {} stands where hop {} should", hop.ttl, expected));
  }
  path.hops.push_back(std::move(hop));
  return {};
}

void ProbeTally::add_answer(const std::string& address, std::optional<double> milliseconds) {
  losses_ += {1, 0};
  if (answers_.try_emplace(address).second) order_.push_back(address);
  if (milliseconds) answers_[address].add(*milliseconds / 1000, static_cast<Nanos>(losses_.sent));
}

PathHop ProbeTally::hop(int ttl) const {
  PathHop hop{{}, ttl};
  hop.set_losses(losses_);
  const auto main = std::ranges::max_element(
      order_, {}, [&](const std::string& address) { return answers_.at(address).count(); });
  for (const std::string& address : order_) {
    (address == *main ? static_cast<Responder&>(hop) : hop.others.emplace_back()) =
        answers_.at(address).of(address);
  }
  return hop;
}

std::string Draft::note_host(std::string_view host) {
  const Words words = split(host);
  if (words.empty() || words[0].starts_with("???")) return {};
  const std::string name = canonical(words[0]);
  // A narrow report cuts the address short, and then the name is all that there is. A masked
  // address says less than the name.
  std::string address = words.size() > 1 && is_bracketed_address(words[1])
                            ? canonical(words[1].substr(1, words[1].size() - 2))
                            : "";
  if (!IpAddress::parse(address)) {
    // systemd calls every host's first hop "_gateway", so the source is added to tell them apart.
    return name == "_gateway" ? "_gateway@" + report.source : name;
  }
  if (name != address) report.names[address] = name;
  return address;
}

Result<> Draft::add_row(double ttl, std::string_view host, const Figures& figures,
                        bool may_skip_rows) {
  const Words words = split(host);
  const bool is_phrase =
      host.starts_with('(') || (words.size() > 1 && words[1].find_first_of("([") != 0);
  PathHop hop{{is_phrase ? "" : note_host(host)}, static_cast<int>(ttl)};
  hop.refusal = refusal_in(host, report.tool);
  hop.loss_ratio = loss_of(figures);
  const double* received = find_in(figures, "Rcv");
  const bool has_answers = !figures.empty() && hop.loss_ratio != 1 && (!received || *received > 0);
  if (is_phrase && has_answers && hop.refusal.empty() && !is_mtr_message(host)) {
    hop.address = canonical(host);  // a mask
  }
  if (hop.loss_ratio > 1) return fail(ErrorKind::bad_input, "the loss is over 100%");
  const bool has_both_counts = figures.contains("Drop") && figures.contains("Rcv");
  hop.sent = static_cast<std::uint64_t>(figures.contains("Snt") ? figures.at("Snt")
                                        : has_both_counts ? figures.at("Drop") + figures.at("Rcv")
                                                          : 0);
  if (!hop.is_silent() && hop.loss_ratio != 1) {  // or else zeros stand for the missing times
    for (const auto& [title, field] :
         {std::pair("Last", &hop.last), std::pair("Avg", &hop.mean), std::pair("Best", &hop.best),
          std::pair("Wrst", &hop.worst), std::pair("StDev", &hop.stddev)}) {
      if (const double* milliseconds = find_in(figures, title)) *field = *milliseconds / 1000;
    }
  }
  return append_hop(std::move(hop), path, may_skip_rows);
}

void Draft::add_responder(std::string_view host) {
  PathHop& hop = path.hops.back();
  std::string address = note_host(host);
  if (!address.empty() && !hop.is_silent() && address != hop.address &&
      hop.others.size() < kMostResponders &&
      std::ranges::count(hop.others, address, &Responder::address) == 0) {
    hop.others.push_back({std::move(address)});
  }
}

PathReport Draft::finish(Ending ending) {
  // Where routes of unequal length are mixed, the target shares its row with routers.
  for (Responder& other : path.hops.back().others) {
    if (!is_named_target(report, other.address)) continue;
    Responder& main = path.hops.back();
    if (other.mean) {
      std::swap(main, other);
    } else {
      std::swap(main.address, other.address);  // the times are those of the whole row
    }
  }
  const bool is_named = is_named_target(report, path.hops.back().address);
  part_lookalikes(path, report.tool == "mtr");
  if (report.tool == "mtr") settle_repeats(path);
  end_at_nameless_refusal(path);
  // Only the command has the address, and only the rows have names.
  const bool is_guess = ending == Ending::unmarked && !is_named &&
                        IpAddress::parse(report.target) &&
                        !IpAddress::parse(path.hops.back().address);
  if (is_guess && ends_among_routers(path)) ending = Ending::open;

  const PathHop& last = path.hops.back();
  path.reached =
      is_named ||
      (ending != Ending::open && !last.is_silent() && last.refusal.empty() && !path.loops() &&
       (ending == Ending::arrived || !is_another_address(last.address, report.target)));
  if (path.reached && !is_named && ending == Ending::unmarked) {
    report.judgement.notes.push_back(
        fmt::format("The last hop, {}, is taken for the target. The report does not say that it "
                    "is, so check that no rows were cut off.",
                    last.address));
  }
  if (path.reached && is_guess) {
    report.names.try_emplace(report.target, last.address);
  } else if (path.reached && last.address != report.target &&
             !is_another_address(last.address, report.target)) {
    if (!report.target.empty() && !IpAddress::parse(report.target)) {
      report.names.try_emplace(last.address, report.target);
    }
    report.target = last.address;
  }
  report.paths = {std::move(path)};
  return std::move(report);
}

}  // namespace whystall
