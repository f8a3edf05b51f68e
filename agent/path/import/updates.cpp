// mtr --split and trippy's stream print a hop's row again whenever it changes, so the last counts.
#include "base/maps.h"
#include "base/text.h"
#include "path/import/preamble.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

struct Update {
  int ttl = 0;
  std::vector<std::string> hosts;
  Figures figures;
};

// "3 ???", or "3 HOST [ADDRESS]" and six figures. The loss is in thousandths of a percent.
std::optional<Update> split_update(const Words& words) {
  constexpr std::array kTitles{"Loss%", "Rcv", "Snt", "Best", "Avg", "Wrst"};
  const auto ttl = words.size() > 1 ? parse_number<std::uint8_t>(words[0]) : std::nullopt;
  if (!ttl) return std::nullopt;
  if (words.size() == 2 && words[1] == "???") return Update{*ttl, {"???"}};
  const bool has_address = words.size() == kTitles.size() + 3 && looks_like_a_host(words[2]);
  if ((words.size() != kTitles.size() + 2 && !has_address) || parse_figure(words[1]))
    return std::nullopt;
  Update update{*ttl,
                {std::string(words[1]) + (has_address ? " (" + std::string(words[2]) + ")" : "")}};
  for (std::size_t i = 0; i < kTitles.size(); ++i) {
    const auto figure = parse_figure(WordSpan(words).last(kTitles.size())[i]);
    if (!figure) return std::nullopt;
    update.figures[kTitles[i]] = i == 0 ? *figure / 1000 : *figure;
  }
  return update;
}

// "ttl=3 addrs=ADDRESS, ADDRESS exts=... loss_pct=0.0 sent=1 ... stddev=0.0"
std::optional<Update> stream_update(const Words& words) {
  if (words.size() < 2 || !words[0].starts_with("ttl=") || !words[1].starts_with("addrs="))
    return std::nullopt;
  Update update{parse_number<std::uint8_t>(words[0].substr(4)).value_or(0)};
  std::string_view key;
  for (std::string_view word : words) {
    if (const std::size_t sign = word.find('='); sign != std::string_view::npos) {
      key = word.substr(0, sign);
      word.remove_prefix(sign + 1);
    }
    if (key == "addrs") update.hosts.emplace_back(word.substr(0, word.find(',')));
    if (!add_figure(key, word, update.figures)) return std::nullopt;
  }
  return update.figures.contains("StDev") ? std::optional(update) : std::nullopt;
}

// The start of an update, with the rest cut off.
bool is_broken_update(const Words& words) {
  return !words.empty() &&
         (words[0].starts_with("ttl=") ||
          (parse_number<std::uint8_t>(words[0]) &&
           (words.size() < 3 || looks_like_a_host(words[1]) || parse_figure(words[2]))));
}

}  // namespace

Result<> read_updates(Cursor& at) {
  const PastedText& text = at.text;
  const bool is_stream = text[at.line].starts_with("ttl=");
  const auto update_in = is_stream ? stream_update : split_update;
  if (!update_in(row_words(text[at.line]))) return {};
  const std::size_t start = at.line;
  Draft draft{{.tool = is_stream ? "trippy" : "mtr"}};
  if (is_stream) read_traceroute_heading(at, draft);
  const PastedCommand command = command_above(at, draft.report.tool);

  std::map<int, Update> rows;
  for (; at.line < text.size(); at.line = text.after(at.line)) {
    const Words words = row_words(text[at.line]);
    if (const auto gone = words.size() == 1 ? parse_number<std::int16_t>(words[0]) : std::nullopt;
        gone && *gone < 0) {
      if (-*gone > rows.begin()->first) rows.erase(rows.lower_bound(-*gone), rows.end());
      continue;
    }
    const auto update = update_in(words);
    if (!update && is_broken_update(words)) return text.error_at(at.line, "the row is cut short");
    if (!update) break;
    Update& row = rows[update->ttl];
    if (value_in(update->figures, "Snt") < value_in(row.figures, "Snt")) break;  // another run
    row = *update;
  }
  for (const auto& [ttl, row] : rows) {
    if (const auto added = draft.add_row(ttl, row.hosts[0], row.figures); !added) {
      return text.error_at(start, added.error().what);
    }
    for (const std::string& host : row.hosts) draft.add_responder(host);
  }
  // In the first round, the rows grow one by one. An excerpt from a later one may end at any hop.
  add_report(draft, draft.path.hops.back().sent > 1 ? Ending::unmarked : Ending::open, command, at);
  return {};
}

}  // namespace whystall
