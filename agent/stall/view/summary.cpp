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

}  // namespace

std::string summary_text(const JobSummary& summary, const Style& style) {
  std::string text =
      fmt::format("{}  {}  on {}  ({} to {} UTC)\n",
                  style.paint(printable(summary.identity.id), Style::Tone::strong),
                  printable(summary.command), printable(summary.host),
                  format_utc(summary.unix_span.start), format_utc(summary.unix_span.end));
  text += summary_headline(summary, style);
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
  for (Cause cause : summary.causes) {
    if (cause.evidence.empty()) cause.evidence = {"a little at a time, with no spell to explain"};
    text += style.section("CAUSE", cause_phrases(cause, true)) + style.section("FIX", cause.advice);
  }
  return text;
}

std::string summary_json(const JobSummary& summary) {
  const RankTotals& totals = summary.totals;
  Json hops = Json::object();
  for (const auto& [hop, seconds] : summary.hops) hops[std::string(name_of(hop))] = number(seconds);
  return json_text(
      {{"schema", kSchema},
       {"id", printable(summary.identity.id)},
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
       {"time", summary.time ? time_json(*summary.time) : Json()},
       {"hops", hops},
       {"gpu_lost_seconds", summary.gpu_seconds > 0 ? number(summary.gpu_lost_seconds) : Json()},
       {"causes", list(summary.causes, cause_json)}});
}

}  // namespace whystall
