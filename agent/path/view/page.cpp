#include "path/view/page.h"

#include <array>

#include "base/text.h"
#include "base/units.h"
#include "path/view/graph.h"
#include "path/view/text.h"

namespace whystall {
namespace {

Html path_verdict(const PathJudgement& judgement, const std::string& title) {
  constexpr std::array kLabels{"Info", "Warning", "Critical"};
  const Severity worst =
      judgement.findings.empty() ? Severity::info : judgement.findings[0].severity;
  const Html state = worst == Severity::info      ? badge("NO FAULT FOUND", Style::Tone::good)
                     : worst == Severity::warning ? badge("WARNING", Style::Tone::warning)
                                                  : badge("CRITICAL", Style::Tone::bad);
  Html body("<h1>{}{}</h1>\n", state, title);
  for (const PathFinding& finding : judgement.findings) {
    body += labelled_lines(kLabels.at(static_cast<std::size_t>(finding.severity)), {finding.text});
    body += labelled_lines("Fix", {finding.advice});
  }
  body += labelled_lines("Note", judgement.notes);
  return body;
}

Html path_details(const PathReport& report, const PathJudgement& judgement) {
  Html table;
  const std::string text = path_table(report, {});
  for (const std::string_view line : split(text, "\n")) table += Html("{}\n", line);
  return Html(R"(<p class="soft">{}</p>{}<pre>{}</pre>)", path_facts(report),
              path_graph(report, judgement.findings), table);
}

}  // namespace

Html path_section(const PathReport& report) {
  return Html("<section>{}{}</section>\n", path_verdict(report.judgement, report.title()),
              path_details(report, report.judgement));
}

std::string explanation_page(const Explanation& explanation) {
  const std::vector<PathReport>& reports = explanation.reports;
  if (reports.size() == 1) return whole_page(reports[0].title(), path_section(reports[0]));
  const std::string title = format_count(reports.size(), "path report");
  Html body("<section>{}</section>\n", path_verdict(explanation.judgement, title));
  for (const PathReport& report : reports)
    body += Html("<section><h2>{}</h2>{}</section>\n", report.title(),
                 path_details(report, explanation.judgement));
  return whole_page(title, body);
}

}  // namespace whystall
