// Our own JSON, from path or explain, and that of mtr and trippy.
#include <sstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/version.h"
#include "path/import/preamble.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

using Json = nlohmann::json;

// More than any real trace sends, and small enough for sums not to overflow.
constexpr double kMostProbes = 1e9;
// In the year 2286. Later times may be beyond what can be printed as a date.
constexpr double kLatestUnixSeconds = 1e10;
// There is one for each lossy address, so this leaves 16 for each of the most flows.
constexpr std::size_t kMostRateChecks = 4096;

// Reads an object's fields, and keeps the first complaint.
class Fields {
 public:
  Fields(const Json& object, std::string where, std::string& complaint)
      : object_(object), where_(std::move(where)), complaint_(complaint) {
    if (!object.is_object()) complain("is not an object");
  }

  void complain(std::string_view what) const {
    if (complaint_.empty()) complaint_ = fmt::format("{} {}", where_.empty() ? "it" : where_, what);
  }

  bool has(const char* key) const { return object_.contains(key) && !object_.at(key).is_null(); }

  // mtr writes some of its numbers as strings.
  std::optional<double> number(const char* key, double most = kMostProbes) const {
    if (!has(key)) return std::nullopt;
    const Json& value = object_.at(key);
    if (value.is_number() && value >= 0 && value <= most) return value.get<double>();
    const auto parsed =
        value.is_string() ? parse_figure(value.get<std::string>(), most) : std::nullopt;
    if (!parsed) complain(fmt::format("has a '{}' that is no number from 0 to {}", key, most));
    return parsed;
  }

  template <typename Whole>
  Whole whole(const char* key, double most = kMostProbes) const {
    return static_cast<Whole>(number(key, most).value_or(0));
  }

  std::string text(const char* key) const {
    if (has(key) && object_.at(key).is_string()) return object_.at(key).get<std::string>();
    if (has(key)) complain(fmt::format("has a '{}' that is no string", key));
    return {};
  }

  bool is_true(const char* key) const { return has(key) && object_.at(key) == true; }

  Fields inner(const char* key) const {
    static const Json empty = Json::object();
    return {has(key) ? object_.at(key) : empty, place_of(key), complaint_};
  }

  std::vector<Fields> list(const char* key, std::size_t most = kMostFlows) const {
    std::vector<Fields> items;
    for (const Json& item : array(key, most)) {
      items.emplace_back(item, fmt::format("{}[{}]", place_of(key), items.size()), complaint_);
    }
    return items;
  }

  std::vector<FlowId> flows(const char* key) const {
    std::vector<FlowId> ids;
    for (const Json& item : array(key, kMostFlows)) {
      if (!item.is_number_unsigned() || item > 0xffff) complain("has a flow that is no port");
      ids.push_back(complaint_.empty() ? item.get<FlowId>() : 0);
    }
    return ids;
  }

 private:
  std::string place_of(const char* key) const { return where_.empty() ? key : where_ + "." + key; }

  const Json& array(const char* key, std::size_t most) const {
    static const Json empty = Json::array();
    if (has(key) && object_.at(key).is_array() && object_.at(key).size() <= most)
      return object_.at(key);
    if (has(key)) complain(fmt::format("has a '{}' that is no list of at most {}", key, most));
    return empty;
  }

  const Json& object_;
  std::string where_;
  std::string& complaint_;
};

std::string address_in(const Fields& fields, const char* key, const char* name_key,
                       PathReport& report) {
  std::string address = fields.text(key);
  if (fields.has(name_key)) report.names[address] = fields.text(name_key);
  return address;
}

Responder responder_in(const Fields& fields, PathReport& report) {
  return {address_in(fields, "address", "name", report),
          fields.number("last_seconds"),
          fields.number("mean_seconds"),
          fields.number("best_seconds"),
          fields.number("worst_seconds"),
          fields.number("stddev_seconds")};
}

Losses losses_in(const Fields& fields) {
  const auto sent = fields.whole<std::uint64_t>("sent");
  return {sent, fields.whole<std::uint64_t>("lost", static_cast<double>(sent))};
}

Path our_path(const Fields& fields, PathReport& report) {
  Path path{fields.flows("flows")};
  for (const Fields& row : fields.list("hops", kHighestTtl)) {
    PathHop hop{responder_in(row, report),
                row.whole<int>("ttl"),
                row.whole<std::uint64_t>("sent"),
                row.number("loss_ratio", 1),
                row.whole<std::size_t>("flows_losing"),
                row.text("refusal")};
    for (const Fields& other : row.list("others"))
      hop.others.push_back(responder_in(other, report));
    if (auto added = append_hop(std::move(hop), path, true); !added) {
      row.complain("is out of order: " + added.error().what);
    }
  }
  if (path.hops.empty()) fields.complain("has no hops");
  path.reached = !path.hops.empty() && !report.target.empty() && !path.hops.back().is_silent() &&
                 (path.hops.back().address == report.target || fields.is_true("reached"));
  return path;
}

PathReport our_report(const Fields& fields) {
  PathReport report{.tool = fields.has("tool") ? fields.text("tool") : "whystall"};
  report.source = address_in(fields, "source", "source_name", report);
  report.target = address_in(fields, "target", "target_name", report);
  report.protocol = protocol_named(fields.text("protocol"));
  report.port = fields.whole<int>("port");
  report.tos = fields.whole<int>("tos");
  report.size = fields.whole<int>("packet_bytes");
  report.unix_start_seconds = fields.number("start_unix_seconds", kLatestUnixSeconds).value_or(0);
  report.seconds = fields.number("window_seconds").value_or(0);
  for (const Fields& path : fields.list("paths")) report.paths.push_back(our_path(path, report));
  if (report.paths.empty()) fields.complain("has no paths");
  for (const Fields& check : fields.list("rate_checks", kMostRateChecks)) {
    const Fields usual = check.inner("usual");
    const Fields fast = check.inner("fast");
    report.rate_checks.push_back({check.text("address"), losses_in(usual),
                                  usual.number("seconds").value_or(0), losses_in(fast),
                                  fast.number("seconds").value_or(0), check.is_true("answered")});
  }
  for (const Fields& check : fields.list("protocol_checks")) {
    report.protocol_checks.push_back(
        {protocol_named(check.text("protocol")).value_or(Protocol::tcp), losses_in(check),
         check.whole<std::size_t>("flows")});
  }
  for (const Fields& move : fields.list("moves")) {
    report.moves.push_back({move.whole<FlowId>("flow", 0xffff), move.whole<int>("ttl"),
                            move.text("before"), move.text("after"), std::ssize(report.moves)});
  }
  return report;
}

Figures figures_in(const Fields& row, std::span<const char* const> titles) {
  Figures figures;
  for (const char* title : titles) {
    if (const auto figure = row.number(title)) figures[mtr_title(title)] = *figure;
  }
  return figures;
}

Draft mtr_draft(const Fields& fields) {
  Draft draft{{.tool = "mtr"}};
  draft.report.source = draft.note_host(fields.inner("mtr").text("src"));
  draft.report.target = draft.note_host(fields.inner("mtr").text("dst"));
  for (const Fields& hub : fields.list("hubs", kHighestTtl)) {
    const auto added = draft.add_row(hub.number("count").value_or(0), hub.text("host"),
                                     figures_in(hub, kMtrColumns));
    if (!added) hub.complain("is wrong: " + added.error().what);
  }
  return draft;
}

Draft trippy_draft(const Fields& fields) {
  constexpr std::array kTitles{"loss_pct", "sent", "last", "avg", "best", "worst", "stddev"};
  const auto host_of = [](const Fields& host) {
    const std::string name = host.text("hostname");
    return fmt::format("{} ({})", looks_like_a_host(name) ? name : host.text("ip"),
                       host.text("ip"));
  };
  Draft draft{{.tool = "trippy"}};
  draft.report.target = draft.note_host(host_of(fields.inner("info").inner("target")));
  for (const Fields& hop : fields.list("hops", kHighestTtl)) {
    const std::vector<Fields> hosts = hop.list("hosts");
    const auto added =
        draft.add_row(hop.number("ttl").value_or(0), hosts.empty() ? "" : host_of(hosts[0]),
                      figures_in(hop, kTitles));
    if (!added) hop.complain("is wrong: " + added.error().what);
    for (const Fields& host : added ? hosts : std::vector<Fields>())
      draft.add_responder(host_of(host));
  }
  return draft;
}

void add_reports(const Fields& top, Cursor& at) {
  if (top.has("report") || top.has("info")) {
    Draft draft = top.has("report") ? mtr_draft(top.inner("report")) : trippy_draft(top);
    if (draft.path.hops.empty()) return top.complain("has no hops");
    return add_report(draft, Ending::closed, command_above(at, draft.report.tool), at);
  }
  std::vector<PathReport>& reports = at.reports;
  if (top.number("schema") > kSchema) return top.complain("is from a newer whystall");
  if (top.has("jobs")) {
    const std::vector<Fields> traces = top.list("traces");
    if (traces.empty()) top.complain("is from whystall diagnose, and holds no trace");
    for (const Fields& trace : traces) reports.push_back(our_report(trace));
  } else if (top.has("reports")) {
    for (const Fields& report : top.list("reports")) reports.push_back(our_report(report));
  } else {
    reports.push_back(our_report(top));
  }
}

// The lines up to the one that closes the first brace.
std::string document_at(const PastedText& text, std::size_t& line) {
  std::string document;
  int depth = 0;
  do {
    bool quoted = false;
    const std::string_view content = text[line++];
    for (std::size_t i = 0; i < content.size(); ++i) {
      if (content[i] == '"') quoted = !quoted;
      if (content[i] == '\\') ++i;
      if (!quoted && i < content.size())
        depth += content[i] == '{' ? 1 : content[i] == '}' ? -1 : 0;
    }
    document.append(content) += '\n';
  } while (depth > 0 && line < text.size());
  return document;
}

}  // namespace

Result<> read_json(Cursor& at) {
  const PastedText& text = at.text;
  std::size_t line = at.line;
  // A brace starts JSON only if a quote or the line's end follows, since tickets have markup such
  // as {code}.
  const std::size_t second = text[line].find_first_not_of(" \t", 1);
  if (!text[line].starts_with('{') || (second != std::string::npos && text[line][second] != '"'))
    return {};

  const std::size_t start = line;
  const std::string document = document_at(text, line);
  Json parsed;
  try {
    std::istringstream(document) >> parsed;  // which lets a prompt follow on the same line
  } catch (const Json::parse_error& error) {
    const auto read = static_cast<std::ptrdiff_t>(std::min(error.byte, document.size())) - 1;
    return text.error_at(
        start +
            static_cast<std::size_t>(std::count(document.begin(), document.begin() + read, '\n')),
        error.byte >= document.size() ? "the JSON is cut short" : "this is not valid JSON");
  } catch (const Json::exception&) {
    return text.error_at(start, "the JSON has a number that is out of range");
  }
  std::string complaint;
  add_reports({parsed, "", complaint}, at);
  at.line = line;
  if (complaint.empty()) return {};
  return text.error_at(start, "this JSON is no path report that we can read: " + complaint,
                       "give the output of whystall path --json, mtr --json or trip --mode json");
}

}  // namespace whystall
