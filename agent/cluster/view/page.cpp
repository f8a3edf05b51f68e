#include "cluster/view/phrases.h"
#include "cluster/view/views.h"
#include "view/markup.h"

namespace whystall {
namespace {

Html job_table_markup(const std::vector<ClusterJob>& jobs) {
  if (jobs.empty()) return {};
  Html heads;
  for (const std::string_view column : kJobColumns) heads += Html("<th>{}</th>", column);
  Html rows("<tr>{}</tr>", heads);
  for (const ClusterJob& job : jobs) {
    Html cells;
    for (const std::string& cell : job_cells(job)) cells += Html("<td>{}</td>", cell);
    rows += Html("<tr>{}</tr>\n", cells);
  }
  return Html(
      R"(<section><h3>Jobs, by the GPU time that they lose</h3><div class="wide"><table>{}</table></div></section>)",
      rows);
}

}  // namespace

std::string cluster_page(const ClusterReport& report) {
  const JobState overall = state_of(report);
  Html body("<section><h1>{}{}</h1>{}{}</section>\n", badge(overall.word, overall.tone),
            scope_phrase(report), labelled_lines("Lacks", missing_phrases(report)),
            labelled_lines("Note", report.notes));
  for (const ClusterFinding& finding : report.findings) {
    const JobState state = state_of(finding);
    body +=
        Html("<section><h1>{}{}</h1>{}{}</section>\n", badge(state.word, state.tone), finding.text,
             labelled_lines("Why", finding.evidence), labelled_lines("Fix", {finding.advice}));
  }
  body += job_table_markup(report.jobs);
  return whole_page(report.findings.empty() ? "the cluster" : report.findings[0].text, body);
}

}  // namespace whystall
