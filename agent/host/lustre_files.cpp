#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "base/maps.h"
#include "base/text.h"
#include "frame/arithmetic.h"
#include "host/lustre.h"

namespace whystall {
namespace {

constexpr std::array<std::string_view, 11> kImportStates{
    "CLOSED",      "NEW",     "DISCONN", "CONNECTING", "REPLAY", "REPLAY_LOCKS",
    "REPLAY_WAIT", "RECOVER", "FULL",    "EVICTED",    "IDLE"};

// No client has run for so many seconds or microseconds, and their nanoseconds still fit.
constexpr std::uint64_t kMostLustreSeconds = std::uint64_t{1} << 32;
constexpr std::uint64_t kMostLustreMicroseconds = std::uint64_t{1} << 50;

// Of the lines "name: value", whatever their depth.
std::map<std::string_view, std::string_view> named_values(std::string_view text) {
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view line : split(text, "\n")) {
    if (const std::size_t colon = line.find(':'); colon != std::string_view::npos)
      values.try_emplace(trimmed(line.substr(0, colon)), trimmed(line.substr(colon + 1)));
  }
  return values;
}

std::optional<std::uint64_t> leading_number(std::string_view text) {
  return parse_number<std::uint64_t>(text.substr(0, text.find(' ')));
}

}  // namespace

std::optional<LustreImport> parse_lustre_import(std::string_view text) {
  const auto values = named_values(text);
  const std::string_view state = value_in(values, "state");
  const auto server = split(value_in(values, "current_connection"), "\"");  // quoted since 2.16
  const auto generation = leading_number(value_in(values, "generation"));
  const auto in_flight = leading_number(value_in(values, "inflight"));
  const auto timeouts = leading_number(value_in(values, "timeouts"));
  if (std::ranges::count(kImportStates, state) == 0 || server.empty() || !generation ||
      !in_flight || !timeouts)
    return std::nullopt;
  // It is negative after the clock has stepped back.
  const std::uint64_t idle = leading_number(value_in(values, "idle")).value_or(0);
  return LustreImport{
      .state = std::string(state),
      .server = std::string(server[0]),
      .all_servers =
          fmt::format("{}", fmt::join(split(value_in(values, "failover_nids"), "[]\", "), " or ")),
      .servers_limit = leading_number(value_in(values, "max_mod_rpcs")),
      .is_deactivated =
          lower_case(value_in(values, "import_flags")).find("deactive") != std::string::npos,
      .generation = *generation,
      .in_flight = *in_flight,
      .timeouts = *timeouts,
      .since_reply = static_cast<Nanos>(std::min(idle, kMostLustreSeconds)) * kSecond};
}

// A line is "NAME COUNT samples [UNIT] LEAST MOST SUM SQUARES", and is left out while its count is
// 0.
std::optional<LustreStats> parse_lustre_stats(std::string_view text) {
  if (!text.starts_with("snapshot_time")) return std::nullopt;
  LustreStats stats;
  const std::map<std::string_view, TimedCalls*> timed{
      {"req_waittime", &stats.all},        {"ost_read", &stats.reads.calls},
      {"ost_write", &stats.writes.calls},  {"ost_sync", &stats.writes.calls},
      {"ost_punch", &stats.writes.calls},  {"obd_ping", &stats.housekeeping},
      {"ost_statfs", &stats.housekeeping}, {"mds_statfs", &stats.housekeeping}};
  const std::map<std::string_view, std::uint64_t*> sized{{"read_bytes", &stats.reads.bytes},
                                                         {"write_bytes", &stats.writes.bytes}};
  std::set<std::string_view> seen;
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line);
    TimedCalls* calls = words.empty() ? nullptr : value_in(timed, words[0]);
    std::uint64_t* bytes = words.empty() ? nullptr : value_in(sized, words[0]);
    if (!calls && !bytes) continue;
    if (!seen.insert(words[0]).second || words.size() < 7 ||
        !words[3].starts_with(calls ? "[usec" : "[bytes]"))
      return std::nullopt;
    const auto count = parse_number<std::uint64_t>(words[1]);
    const auto sum = parse_number<std::uint64_t>(words[6]);
    if (!count || !sum || (calls && *sum > kMostLustreMicroseconds)) return std::nullopt;
    if (calls) fields::add(*calls, TimedCalls{*count, static_cast<Nanos>(*sum) * kMicrosecond});
    if (bytes) *bytes = *sum;
  }
  return stats;
}

// Its tables have rows of "N: READS % % | WRITES % %". An MDT's begins with another of that title,
// whose rows are shorter.
LustreQueue parse_lustre_queue(std::string_view text) {
  LustreQueue queue;
  queue.queued_pages =
      leading_number(value_in(named_values(text), "pending read pages")).value_or(0);
  bool is_in_table = false;
  for (const std::string_view line : lines_of(text)) {
    const auto words = split(line, " \t:");
    const auto depth = words.size() == 8 ? parse_number<std::uint64_t>(words[0]) : std::nullopt;
    if (!depth) {
      is_in_table = line.starts_with("rpcs in flight");
    } else if (is_in_table) {
      queue.sent[*depth] =
          leading_number(words[1]).value_or(0) + leading_number(words[5]).value_or(0);
    }
  }
  return queue;
}

std::string lustre_name_in(std::string_view source) {
  const std::size_t start = source.find(":/");
  if (start == std::string_view::npos) return {};
  const std::string_view path = source.substr(start + 2);
  return std::string(path.substr(0, path.find('/')));
}

}  // namespace whystall
