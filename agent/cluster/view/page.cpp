#include "cluster/view/phrases.h"
#include "cluster/view/tables.h"
#include "cluster/view/views.h"
#include "view/markup.h"

namespace whystall {
namespace {

constexpr std::size_t kMostBillLinesInPage = 100;
constexpr std::size_t kMostStoriesInPage = 100;

Html table_markup(const ClusterTable& table) {
  if (table.rows.empty()) return {};
  Html rows;
  for (const auto& row : table.rows) {
    Html cells;
    for (const std::string& cell : row)
      cells += &row == table.rows.data() ? Html("<th>{}</th>", cell) : Html("<td>{}</td>", cell);
    rows += Html("<tr>{}</tr>\n", cells);
  }
  return Html(R"(<h3>{}</h3><div class="wide"><table>{}</table></div>{})", table.title, rows,
              table.rest.empty() ? Html() : Html("<p>{}</p>", table.rest));
}

Html section_markup(const JobState& state, const std::string& headline,
                    const std::vector<LabelledLines>& sections, Html more = {}) {
  for (const auto& [label, lines] : sections) more += labelled_lines(label, lines);
  return Html("<section><h1>{}{}</h1>{}</section>\n", badge(state.word, state.tone), headline,
              more);
}

}  // namespace

std::string cluster_page(const ClusterReport& report) {
  Html body;
  if (report.bill) {
    Html tables;
    for (const ClusterTable& table : bill_tables(*report.bill, kMostBillLinesInPage))
      tables += table_markup(table);
    body += section_markup({"BILL", Style::Tone::warning}, bill_headline(report), {}, tables);
  }
  body += section_markup(state_of(report), scope_phrase(report),
                         {{"Lacks", missing_phrases(report)}, {"Note", report.notes}});
  for (const ClusterJob* job : jobs_told(report, kMostStoriesInPage))
    body += section_markup(state_of(*job->story), job->story->headline, story_lines(*job));
  for (const ClusterFinding& finding : report.findings) {
    if (!finding.is_in_story)
      body += section_markup(state_of(finding), finding.text,
                             {{"Why", finding.evidence}, {"Fix", {finding.advice}}});
  }
  if (!report.jobs.empty())
    body += Html("<section>{}</section>", table_markup(job_table(report.jobs, report.jobs.size())));
  return whole_page(report.findings.empty() ? "the cluster" : report.findings[0].text, body);
}

}  // namespace whystall
