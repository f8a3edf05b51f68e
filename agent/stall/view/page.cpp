#include "stall/view/page.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "path/view/page.h"
#include "stall/view/charts.h"
#include "stall/view/flames.h"
#include "stall/view/phrases.h"

namespace whystall {
namespace {

constexpr std::size_t kMostTimelines = 16;  // they are most of a page's size
constexpr std::size_t kCodeLinesListed = 8;

Html share_bar(std::string_view kind, double fraction) {
  return Html(R"(<svg width="200" height="12"><rect class="ground" width="200" height="12"/>)"
              R"(<rect class="{}" width="{:.1f}" height="12"/></svg> {})",
              kind, 200 * fraction, format_percent(fraction));
}

Html hop_table(const JobReport& job) {
  const double stall = total_of(job.hops) + job.unattributed_seconds;
  Html rows;
  const auto add = [&](Hop hop, const double* seconds) {
    rows += Html(R"(<tr><th>{}</th><td>{}</td><td class="soft">{}</td></tr>)", spaced(name_of(hop)),
                 seconds ? share_bar(name_of(hop), share(*seconds, stall)) : Html("not measured"),
                 spread_phrase(job, hop));
  };
  for (const Hop hop : kHops) add(hop, find_in(job.hops, hop));
  if (share(job.unattributed_seconds, stall) >= kVisibleShare)
    add(Hop::unattributed, &job.unattributed_seconds);
  return Html(R"(<h3>The stall by hop</h3><div class="wide"><table>{}</table></div>)"
              "\n",
              rows);
}

Html time_table(const JobReport& job) {
  Html rows;
  for (const auto& [part, time] : job.whole.time) {
    const bool has_a_colour = is_loss(part) && part != TimePart::input;
    rows += Html("<tr><th>{}</th><td>{}</td></tr>", spaced(name_of(part)),
                 share_bar(has_a_colour ? name_of(part) : "count", time));
  }
  return Html("<h3>All of the time</h3><table>{}</table>\n", rows);
}

Html rank_table(const JobReport& job) {
  if (job.ranks.size() < 2) return {};
  Html rows;
  for (const RankReport& rank : job.ranks)
    rows += Html("<tr><th>{}</th><td>{}</td></tr>", rank_name(rank),
                 share_bar("count", rank.stall_ratio));
  return Html("<h3>Waiting for data, by rank</h3><table>{}</table>\n", rows);
}

Html job_section(const JobReport& job, const std::string& when, const Html& timeline) {
  const Verdict& verdict = job.verdict;
  const std::string names = names_phrase(job.identity);
  Html body(R"(<h1>{}{}</h1><p class="soft">{}, {}, {}; {}</p>)"
            "\n",
            badge(state_of(job).word, state_of(job).tone), loss_phrase(job), job.identity.id,
            job.command + (names.empty() ? "" : ", " + names), job_shape(job), when);
  body += labelled_lines("Steps", {step_phrase(job)});
  body += labelled_lines("Code", code_phrases(verdict, kCodeLinesListed));
  for (const Fix& fix : verdict.fixes)
    body += labelled_lines(&fix == verdict.fixes.data() ? "Fix" : "Or", fix_phrases(fix));
  if (verdict.undecided) body += labelled_lines("Fix", verdict.causes[0].advice);
  body += labelled_lines("", {verdict.no_help});
  for (const Cause& cause : verdict.causes) {
    const bool is_first = &cause == verdict.causes.data();
    body += labelled_lines(is_first ? "Cause" : "Also",
                           cause_phrases(cause, verdict.causes.size() > 1));
  }
  body += labelled_lines("Before", baseline_phrases(job));
  body += labelled_lines("GPU", {gpu_phrase(job)});
  body += labelled_lines("Spells", spell_phrases(job));
  body += labelled_lines("Note", verdict.notes);
  body += labelled_lines("Ruled out", {fmt::format("{}", fmt::join(verdict.ruled_out, ", "))});
  return Html("<section>{}{}{}{}{}{}</section>\n", body, flame_graph(verdict), timeline,
              time_table(job), verdict.is_trouble() ? hop_table(job) : Html(), rank_table(job));
}

Html node_section(const Overview& overview, const std::string& when) {
  const Report& report = overview.report;
  if (report.findings.empty() && !report.jobs.empty()) return {};
  Html body = report.findings.empty() ? Html("<h1>No training job found</h1>")
                                      : Html("<h1>{}{}</h1>", badge("NODE", Style::Tone::bad),
                                             format_count(report.findings.size(), "finding"));
  body += Html(R"(<p class="soft">{}</p>)", when);
  for (const Finding& finding : report.findings)
    body += labelled_lines(name_of(finding.severity), {finding.text});
  return Html("<section>{}{}</section>\n", body,
              report.jobs.empty() ? timeline_chart(overview, "") : Html());
}

}  // namespace

std::string report_page(const Overview& overview, const std::string& host) {
  const Report& report = overview.report;
  const auto end = static_cast<Nanos>(report.unix_end_seconds * kSecond);
  const std::string when = fmt::format(
      "{} on {}, until {} UTC", format_seconds(report.window_seconds), host, format_utc(end));
  // A finding leads only if no job has a problem of its own.
  const bool jobs_lead = !report.jobs.empty() && !report.jobs[0].verdict.healthy;
  Html body = jobs_lead ? Html() : node_section(overview, when);
  for (std::size_t i = 0; i < report.jobs.size(); ++i) {
    const JobReport& job = report.jobs[i];
    body += job_section(job, when,
                        i < kMostTimelines ? timeline_chart(overview, job.identity.id) : Html());
  }
  if (jobs_lead) body += node_section(overview, when);
  for (const PathReport& trace : report.traces) body += path_section(trace);
  body += latency_charts(overview.latencies);

  Html blind;
  for (const BlindSpot& spot : report.blind_spots)
    blind += labelled_lines(spot.collector,
                            {spot.why + (spot.remedy.empty() ? "" : ". Remedy: " + spot.remedy)});
  if (!blind.empty()) body += Html("<section><h2>Blind spots</h2>{}</section>\n", blind);
  if (report.jobs.empty()) return whole_page(host, body);
  return whole_page(
      fmt::format("{} {}", report.jobs[0].identity.id, verdict_word(report.jobs[0].verdict)), body);
}

}  // namespace whystall
