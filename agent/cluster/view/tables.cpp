#include "cluster/view/tables.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"
#include "cluster/view/phrases.h"

namespace whystall {
namespace {

using Cells = std::vector<std::string>;

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::string slowest_cell(const ClusterJob& job) {
  if (!job.is_stalled) return "-";
  const WorstRank& worst = job.worst;
  return fmt::format("{}{} on {}: {}", job.has_straggler ? "straggler " : "",
                     job.stalls_by_turns() ? "ranks by turns" : "rank " + worst.rank, worst.node,
                     spaced(worst.reason));
}

std::string gpu_hours(const GpuLoss& loss) {
  const double hours = loss.seconds / 3600;
  const int places = hours < 0.0995 ? 3 : hours < 0.995 ? 2 : hours < 99.95 ? 1 : 0;
  return fmt::format("{}{:.{}f}", loss.is_upper_bound() ? "up to " : "", hours, places);
}

template <typename Item, typename MakeCells>
ClusterTable table_of(std::string title, Cells heads, const std::vector<Item>& items,
                      std::size_t most, MakeCells cells_of) {
  ClusterTable table{std::move(title)};
  if (items.empty()) return table;
  table.rows.push_back(std::move(heads));
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i)
    table.rows.push_back(cells_of(items[i]));
  if (items.size() > most)
    table.rest =
        fmt::format("and {} more that lose less; --json lists them all", items.size() - most);
  return table;
}

}  // namespace

ClusterTable job_table(const std::vector<ClusterJob>& jobs, std::size_t most) {
  return table_of("Jobs, by the GPU time that they lose",
                  {"JOB", "NODES", "RANKS", "GPU TIME LOST", "STALL", "SLOWEST", "TIME"}, jobs,
                  most, [](const ClusterJob& job) -> Cells {
                    return {
                        job.names.alias.empty() ? job.id : job.id + " (" + job.names.alias + ")",
                        std::to_string(job.nodes),
                        std::to_string(job.ranks),
                        gpu_time_phrase(job),
                        (job.nodes > 1 && job.is_in_lockstep ? "at least " : "") +
                            format_percent(job.stall_ratio),
                        slowest_cell(job),
                        job.time ? shares_phrase(job.time->shares) : "-"};
                  });
}

std::string bill_headline(const ClusterReport& report) {
  const GpuLoss& total = report.bill->total;
  std::string text = fmt::format("{}{} GPU-hours lost {}",
                                 report.has_failure() ? "incomplete, since data is missing: " : "",
                                 gpu_hours(total), window_phrase(report, report.bill->window));
  if (!total.is_upper_bound()) return text;
  return fmt::format(
      "{}; for {} of them no GPU was measured, so whole waits are counted, as \"up to\" marks",
      text, format_percent(share(total.assumed, total.seconds)));
}

std::vector<ClusterTable> bill_tables(const Bill& bill, std::size_t most) {
  const auto part = [&](const BillLine& line) {
    return format_percent(share(line.loss.seconds, bill.total.seconds));
  };
  const auto jobs = [](const BillLine& line) { return std::to_string(line.jobs); };
  std::vector<ClusterTable> tables{
      table_of("Jobs", {"JOB", "GPU-HOURS", "SHARE", "OWNER", "NAME", "MAIN CAUSE"}, bill.jobs,
               most,
               [&](const BillLine& line) -> Cells {
                 return {line.subject + (line.jobs > 1 ? " (" + jobs(line) + " tasks)" : ""),
                         gpu_hours(line.loss),
                         part(line),
                         or_dash(line.names.owner),
                         or_dash(line.names.name),
                         reason_phrase(line.reason)};
               }),
      table_of("Owners", {"OWNER", "GPU-HOURS", "SHARE", "JOBS", "MAIN CAUSE"}, bill.owners, most,
               [&](const BillLine& line) -> Cells {
                 return {or_dash(line.subject), gpu_hours(line.loss), part(line), jobs(line),
                         reason_phrase(line.reason)};
               }),
      table_of("Causes", {"CAUSE", "GPU-HOURS", "SHARE", "JOBS"}, bill.causes, most,
               [&](const BillLine& line) -> Cells {
                 return {reason_phrase(line.subject), gpu_hours(line.loss), part(line), jobs(line)};
               }),
      table_of("Servers and mounts", {"SERVER", "GPU-HOURS", "SHARE", "JOBS"}, bill.servers, most,
               [&](const BillLine& line) -> Cells {
                 return {line.subject, gpu_hours(line.loss), part(line), jobs(line)};
               })};
  std::erase_if(tables, [](const ClusterTable& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace whystall
