#include "stall/view/summaries.h"

#include <algorithm>

#include "stall/view/json_parts.h"

namespace whystall {
namespace {

void put_greatest_loss_first(std::vector<JobSummary>& summaries) {
  std::ranges::stable_sort(summaries, std::greater{}, [](const JobSummary& one) {
    return std::pair(!one.is_healthy, one.totals.lost);
  });
}

}  // namespace

std::string summaries_text(std::vector<JobSummary> summaries, const Style& style) {
  put_greatest_loss_first(summaries);
  std::string text;
  for (const JobSummary& summary : summaries)
    text += (text.empty() ? "" : "\n") + summary_text(summary, style);
  return text;
}

std::string summaries_json(std::vector<JobSummary> summaries) {
  put_greatest_loss_first(summaries);
  Json others =
      list(summaries, [](const JobSummary& one) { return Json::parse(summary_json(one)); });
  if (others.empty()) return json_text({{"schema", kSchema}, {"others", others}});
  Json first = std::move(others[0]);
  others.erase(0);
  first["others"] = std::move(others);
  return json_text(first);
}

}  // namespace whystall
