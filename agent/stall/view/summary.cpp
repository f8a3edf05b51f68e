#include "stall/view/summary.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"
#include "stall/view/json_parts.h"
#include "stall/view/phrases.h"

namespace whystall {
namespace {

std::string summary_headline(const JobSummary& summary, const Style& style) {
  const RankTotals& totals = summary.totals;
  const auto part = [&](double seconds) {
    return fmt::format("{} ({})", format_percent(share(seconds, totals.observed)),
                       format_seconds(seconds));
  };
  std::string text = summary.is_healthy     ? style.paint("HEALTHY", Style::Tone::good)
                     : summary.is_undecided ? style.paint("UNKNOWN", Style::Tone::warning)
                                            : style.paint("STALLED", Style::Tone::bad);
  text += " " + part(totals.stalled) + " waiting for data";
  if (share(totals.checkpointing, totals.observed) >= kVisibleShare)
    text += ", " + part(totals.checkpointing) + " saving checkpoints";
  const TimeShares time = summary.time.value_or(TimeShares());
  for (const auto& [lost_to, words] : {std::pair(TimePart::overhead, " in overhead"),
                                       std::pair(TimePart::unexplained, " unexplained")}) {
    if (const double lost = value_in(time, lost_to); lost >= kVisibleShare)
      text += ", " + part(lost * totals.observed) + words;
  }
  if (summary.ranks > 1)
    text += fmt::format(" (rank {} is the worst of {})", summary.worst_rank, summary.ranks);
  return text + "\n";
}

std::string ranks_line(const std::vector<RankSummary>& all, const Style& style) {
  constexpr std::size_t kMostShown = 16;
  if (all.size() < 2) return {};
  std::multimap<double, std::uint32_t, std::greater<>> by_stall;
  for (const RankSummary& one : all)
    by_stall.emplace(share(one.totals.stalled, one.totals.observed), one.rank);
  std::vector<std::string> parts;
  for (const auto& [stall, rank] : by_stall)
    parts.push_back(fmt::format("rank {}: {}", rank, format_percent(stall)));
  return style.labelled("RANKS", format_list(parts, kMostShown));
}

std::vector<CodeShare> views_of(const std::vector<SummaryCode>& code) {
  std::vector<CodeShare> views;
  std::ranges::transform(code, std::back_inserter(views), &SummaryCode::view);
  return views;
}

// It opens as a live report does.
std::string remedy_lines(const SummaryDetails& details, const Style& style) {
  constexpr std::size_t kLinesShown = 3;
  std::string text =
      style.section("CODE", code_phrases({.code = views_of(details.code)}, kLinesShown));
  for (std::size_t i = 0; i < details.fixes.size() && i < kLinesShown; ++i)
    text += style.section(i == 0 ? "FIX" : "OR", fix_phrases(details.fixes[i]));
  return text + style.section("", {details.no_help});
}

// With the `cause` and `reason` of a verdict.
Json with_reason(Json object, std::optional<Reason> reason) {
  object["cause"] = reason ? info(*reason).cause : "healthy";
  object["reason"] = reason && reason != Reason::unknown ? Json(info(*reason).name) : Json();
  return object;
}

Json rank_summary_json(const RankSummary& rank) {
  return with_reason({{"rank", rank.rank},
                      {"observed_seconds", number(rank.totals.observed)},
                      {"stall_ratio", number(share(rank.totals.stalled, rank.totals.observed))},
                      {"loss_ratio", number(share(rank.totals.lost, rank.totals.observed))},
                      {"time", time_json(rank.time)},
                      {"subject", text_or_null(rank.subject)}},
                     rank.reason);
}

}  // namespace

std::string summary_text(const JobSummary& summary, const Style& style) {
  const std::string names = names_phrase(summary.identity);
  std::string text = fmt::format("{}  {}  on {}  ({} to {} UTC)\n",
                                 style.paint(printable(summary.identity.id), Style::Tone::strong),
                                 printable(summary.command) + (names.empty() ? "" : "  " + names),
                                 printable(summary.host), format_utc(summary.unix_span.start),
                                 format_utc(summary.unix_span.end));
  const SummaryDetails details = summary.details.value_or(SummaryDetails());
  text += summary_headline(summary, style) + remedy_lines(details, style);
  for (const Cause& cause : summary.causes) {
    if (cause.evidence.empty()) continue;
    text += style.section(&cause == summary.causes.data() ? "CAUSE" : "ALSO",
                          cause_phrases(cause, summary.causes.size() > 1));
    if (details.fixes.empty()) text += style.section("FIX", cause.advice);
  }
  if (summary.time) text += style.labelled("TIME", time_phrase(*summary.time));
  std::vector<std::string> hops;
  for (const auto& [hop, seconds] : largest_first(summary.hops)) {
    const double part = share(seconds, summary.totals.stalled);
    if (part >= kVisibleShare) hops.push_back(spaced(name_of(hop)) + " " + format_percent(part));
  }
  if (!summary.causes.empty())
    text += style.section("HOPS", {fmt::format("{}", fmt::join(hops, ", "))});
  if (summary.gpu_seconds > 0)
    text += style.labelled("GPU", fmt::format("{:.0f} of {:.0f} GPU-seconds lost",
                                              summary.gpu_lost_seconds, summary.gpu_seconds));
  return text + ranks_line(details.ranks, style);
}

std::string summary_json(const JobSummary& summary) {
  const RankTotals& totals = summary.totals;
  Json hops = Json::object();
  for (const auto& [hop, seconds] : summary.hops) hops[std::string(name_of(hop))] = number(seconds);
  const SummaryDetails details = summary.details.value_or(SummaryDetails());
  std::optional<Reason> reason;
  if (!summary.is_healthy)
    reason = summary.causes.empty() ? Reason::unknown : summary.causes[0].reason;
  return json_text(with_reason(
      {{"schema", kSchema},
       {"id", printable(summary.identity.id)},
       {"name", text_or_null(summary.identity.name.value_or(""))},
       {"owner", text_or_null(summary.identity.owner.value_or(""))},
       {"alias", text_or_null(summary.identity.alias.value_or(""))},
       {"command", printable(summary.command)},
       {"host", printable(summary.host)},
       {"start_unix_seconds", to_seconds(summary.unix_span.start)},
       {"end_unix_seconds", to_seconds(summary.unix_span.end)},
       {"ranks", summary.ranks},
       {"worst_rank", summary.worst_rank},
       {"observed_seconds", number(totals.observed)},
       {"healthy", summary.is_healthy},
       {"stall_ratio", number(share(totals.stalled, totals.observed))},
       {"checkpoint_ratio", number(share(totals.checkpointing, totals.observed))},
       {"loss_ratio", number(share(totals.lost, totals.observed))},
       {"step_seconds", figure(details.step_seconds)},
       {"in_lockstep", details.in_lockstep},
       {"world_size", details.world_size ? Json(*details.world_size) : Json()},
       {"time", summary.time ? time_json(*summary.time) : Json()},
       {"hops", hops},
       {"gpus", details.gpus > 0 ? Json(details.gpus) : Json()},
       {"gpu_seconds", summary.gpu_seconds > 0 ? number(summary.gpu_seconds) : Json()},
       {"gpu_lost_seconds", summary.gpu_seconds > 0 ? number(summary.gpu_lost_seconds) : Json()},
       {"causes", list(summary.causes, cause_json)},
       {"code", list(views_of(details.code), code_json)},
       {"fixes", list(details.fixes, fix_json)},
       {"by_rank", list(details.ranks, rank_summary_json)}},
      reason));
}

}  // namespace whystall
