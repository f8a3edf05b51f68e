#include "stall/view/top/screen.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "stall/view/top/details.h"
#include "stall/view/top/job_list.h"

namespace whystall {
namespace {

constexpr std::size_t kLeastRows = 8;
constexpr std::size_t kLeastColumns = 40;
constexpr std::size_t kPlainColumns = 120;  // for a pipe or a file, which has no width
constexpr std::size_t kColumnsForAllTabs = 80;

constexpr std::string_view kHelp = R"(KEYS
  Up, Down, j, k      choose a row; PgUp and PgDn go further
  Enter, Esc          open the chosen job, and go back
  Tab, 1 to 8         its verdict and ranks; the node's mounts, devices,
                      peers, network stages, RDMA ports and GPUs
  Space, p            pause; the watch goes on
  s                   sort by time lost, by name or by verdict
  /                   filter the rows; Esc clears it
  q                   quit

RECORDINGS
  , .   Left Right    seek by 1 s and by 10 s
  [ ]   { }           seek by 1 min and by 10 min
  Home, End           go to the start, and to the end

COLUMNS
  LOST                the job's time lost to input, checkpoints, overhead and
                      unexplained waits, less what its GPU worked through
  HOPS                that loss by hop, as a part of all its time
  HISTORY             time lost, a column a second
)";

std::string clock_of(const Overview& overview) {
  if (overview.moments.empty()) return {};
  return fmt::format("{} UTC, last {}", format_utc(overview.moments.back().unix_end, "%T"),
                     format_seconds(overview.report.window_seconds));
}

Line title_line(const Overview& overview, const TopState& state, const std::string& source,
                const Style& style) {
  const std::string clock = clock_of(overview);
  const std::string_view paused = state.is_paused ? "PAUSED " : "";
  Line line(style);
  line.add("whystall ", Style::Tone::strong).add(paused, Style::Tone::warning);
  return line.left(source, line.room() - std::min(line.room(), clock.size() + 1)).add(clock);
}

Line tab_line(const TopState& state, const Style& style) {
  Line line(style);
  const auto open = static_cast<std::size_t>(state.page);
  for (std::size_t page = 1; page < kTopPages.size(); ++page) {
    // On a narrow screen only the open tab has its name, and the others show their number.
    const std::string_view name =
        page == open || style.width >= kColumnsForAllTabs ? kTopPages[page] : "";
    if (page == open) {
      line.add(fmt::format("[{} {}]", page, name), Style::Tone::strong);
    } else {
      line.add(fmt::format(" {}{}{} ", page, name.empty() ? "" : " ", name), Style::Tone::faint);
    }
  }
  return line;
}

Line key_line(const TopState& state, const Style& style) {
  Line line(style);
  if (state.shows_help) return line.add("any key goes back", Style::Tone::faint);
  if (state.is_typing)
    return line.add("filter: ", Style::Tone::strong).add(state.active_filter()).add("_");
  if (!state.active_filter().empty())
    line.add("/" + state.active_filter() + "  ", Style::Tone::warning);
  const std::string order =
      fmt::format("s by {}", kTopOrders.at(static_cast<std::size_t>(state.order)));
  return line.add(fmt::format("? help  q quit  {}  Space pause  {}  / filter{}",
                              state.page == TopPage::jobs ? "Enter open" : "Esc back", order,
                              state.can_seek ? "  [ ] seek" : ""),
                  Style::Tone::faint);
}

}  // namespace

Lines top_screen(const Overview& overview, TopState& state, const std::string& source,
                 std::size_t rows, const Style& style) {
  if (rows < kLeastRows || style.width < kLeastColumns) {
    Lines plea =
        fitted_lines(fmt::format("This needs {}x{}; q quits.", kLeastColumns, kLeastRows), style);
    plea.resize(rows);
    return plea;
  }
  Lines lines{title_line(overview, state, source, style)};
  Lines body;
  if (state.shows_help) {
    body = fitted_lines(kHelp, style);
  } else if (state.page == TopPage::jobs) {
    lines.emplace_back();
    body = jobs_page(overview, state, rows - lines.size() - 1, style);
  } else {
    if (const JobReport* job = state.chosen_job(overview.report))
      lines.push_back(job_table(overview, {job}, nullptr, style).back());
    lines.push_back(tab_line(state, style));
    body = detail_page(overview, state, rows - lines.size() - 1, style);
  }
  std::ranges::move(body, std::back_inserter(lines));
  lines.resize(rows - 1);
  lines.push_back(key_line(state, style));
  return lines;
}

std::string top_update(const Overview& overview, const std::string& source, Style style) {
  style.width = kPlainColumns;
  const auto jobs = TopState().listed_jobs(overview.report);
  Lines lines{Line(style).add(clock_of(overview) + ", " + source)};
  std::ranges::move(
      jobs.empty() ? Lines{"  no training job found"} : job_table(overview, jobs, nullptr, style),
      std::back_inserter(lines));
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  for (const Finding& finding : overview.report.findings)
    text += Style().labelled("NODE", finding.text);
  return text + "\n";
}

}  // namespace whystall
