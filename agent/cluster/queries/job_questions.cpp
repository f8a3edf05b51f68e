// The queries about jobs.
#include <fmt/format.h>

#include "cluster/queries/fix_words.h"
#include "cluster/queries/questions.h"
#include "stall/series/subjects.h"

namespace whystall {
namespace {

bool has_rank_on_two_nodes(const JobOnNodes& parts) {
  std::set<std::string_view> seen;
  for (const auto& [node, part] : parts) {
    if (part.lockstep_gpus.value_or(0) == 0) continue;
    for (const auto& [rank, seconds] : part.ranks) {
      if (!seen.insert(rank).second) return true;
    }
  }
  return false;
}

}  // namespace

JobOnNode& Questions::part_in(const QueryRow& row) {
  return facts_.jobs[row["workload"]][row["instance"]];
}

std::string Questions::rise_of_jobs(const Metric& metric, std::string_view by) const {
  return fmt::format("max by (instance, workload{}) ({})", by,
                     over("increase", select_(metric.name)));
}

void Questions::ask_of_names(const std::string& selected) {
  ask("jobs' names",
      fmt::format("max by (instance, workload, name, owner, alias, namespace, pod) ({})",
                  over("last_over_time", selected)),
      [this](const QueryRow& row) {
        JobNames names{row["workload"], row["name"], row["owner"], row["alias"]};
        // A scraper may put the agent's own pod on the series of a job that has none.
        if (!names.workload.starts_with("slurm/") && !names.workload.starts_with("process/")) {
          names.namespace_name = row["namespace"];
          names.pods = {row["pod"]};
        }
        part_in(row).names.add(names);
      });
}

void Questions::ask_of_jobs() {
  ask("stalls by reason", rise_of_jobs(kJobSeries.stall_seconds, ", hop, reason") + " > 0",
      [this](const QueryRow& row) {
        part_in(row).hops[row["hop"]] += row.value;
        part_in(row).reasons[row["reason"]] += row.value;
      });
  ask("stalls by rank", rise_of_jobs(kJobSeries.rank_stall_seconds, ", rank"),
      [this](const QueryRow& row) { part_in(row).ranks[row["rank"]] = row.value; });
  ask("jobs' time", rise_of_jobs(kJobSeries.job_seconds, ", part") + " > 0",
      [this](const QueryRow& row) { part_in(row).time[row["part"]] = row.value; });
  const auto recent_time = [this](const std::string& matcher) {
    return fmt::format("sum by (instance, workload) (max by (instance, workload, part) ({}))",
                       lately("rate", select_(kJobSeries.job_seconds.name, matcher)));
  };
  // Of the time in which the job ran, which may be little of the recent part.
  ask("recent stalls",
      fmt::format("topk by ({0}) (1, {1} / on ({0}) group_left () ({2} > 0) or on ({0}) {1})",
                  "instance, workload", lately("rate", select_(kJobSeries.rank_stall_seconds.name)),
                  recent_time({})),
      [this](const QueryRow& row) {
        part_in(row).recent_rank = row["rank"];
        part_in(row).recent_stall_ratio = row.value;
      });
  ask("recent stalls",
      fmt::format("{} / ({} > 0)", recent_time(R"(part="input")"), recent_time({})),
      [this](const QueryRow& row) { part_in(row).recent_input_ratio = row.value; });
  ask("jobs",
      fmt::format("max by (instance, workload) ({}) > 0",
                  lately("rate", select_(kJobSeries.trainer_seconds.name))),
      [this](const QueryRow& row) { part_in(row).runs_now = true; });
  ask("jobs", rise_of_jobs(kJobSeries.trainer_seconds, ""),
      [this](const QueryRow& row) { part_in(row).watched = row.value; });
  ask("stalls by source", rise_of_jobs(kJobSeries.source_stall_seconds, ", source") + " > 0",
      [this](const QueryRow& row) { part_in(row).sources[row["source"]] = row.value; });
  ask("checkpoints", rise_of_jobs(kJobSeries.checkpoint_seconds, "") + " > 0",
      [this](const QueryRow& row) { part_in(row).checkpointing = row.value; });
  ask("GPU time", rise_of_jobs(kJobGpuSeries.lost_seconds, ""),
      [this](const QueryRow& row) { part_in(row).gpu_lost = row.value; });
  ask("GPU time", rise_of_jobs(kJobGpuSeries.measured_seconds, ""),
      [this](const QueryRow& row) { part_in(row).gpu_measured = row.value; });
  ask("lockstep",
      fmt::format("max by (instance, workload) ({})",
                  over("max_over_time", select_(kLossSeries.lockstep_gpus.name))),
      [this](const QueryRow& row) { part_in(row).lockstep_gpus = row.value; });
  ask_of_names(select_(kWorkloadSeries.names.name));
  if (!inquiry_.job.empty()) ask_of_names(select_(kWorkloadSeries.pods.name));
}

void Questions::ask_of_verdicts() {
  ask("verdicts",
      fmt::format("max by (instance, workload, reason) ({})",
                  over("count_over_time", select_(kWorkloadSeries.current_verdict.name,
                                                  R"(cause="trainer_overhead")"))),
      [this](const QueryRow& row) { part_in(row).overhead_verdicts[row["reason"]] = row.value; });
  ask("verdicts",
      fmt::format("max by (instance, workload, cause, reason) ({})",
                  select_(kWorkloadSeries.current_verdict.name, R"(cause=~"hang|unknown")")),
      [this](const QueryRow& row) {
        part_in(row).hang = row["reason"];
        part_in(row).is_undecided = row["cause"] == cause_name::unknown;
      });
  // The present one, or for a job that has ended the best that it has had.
  const std::string fixes = select_(kLossSeries.best_fix.name);
  ask("fixes",
      fmt::format("topk by ({0}) (1, {1} or on ({0}) {2})", "instance, workload, reason", fixes,
                  over("last_over_time", fixes)),
      [this](const QueryRow& row) {
        NodeFix fix{row["setting"], row["from"], row["to"], row["request"]};
        if (row.value > 0) fix.speedup = row.value;
        fix.text = fix_in_words(fix, row["workers"]);
        if (!fix.text.empty()) part_in(row).explanations[row["reason"]].fix = std::move(fix);
      });
}

// An ambiguous name is refused later, when the jobs that ended before the window have been dropped.
void Questions::ask_of_chosen_jobs() {
  if (inquiry_.job.empty()) return;
  const auto jobs = jobs_called(inquiry_.job, facts_);
  if (jobs && jobs->empty()) return;
  Reach reach = nodes_;
  if (jobs) reach.only("workload", *jobs);
  ask(reach, "losses", rise_of_jobs(kLossSeries.billed, ", reason, gpus") + " > 0",
      [this](const QueryRow& row) { part_in(row).losses[row["reason"]] += row.value; });
  ask(reach, "losses", rise_of_jobs(kLossSeries.rank_lost, ", rank"),
      [this](const QueryRow& row) { part_in(row).rank_losses[row["rank"]] = row.value; });
}

// A rank that two nodes have had has moved, as after a requeue, or else each node numbers its own.
// Only the times tell which.
void Questions::ask_of_moved_jobs() {
  constexpr Nanos kLooksInWindow = 2048;
  std::set<std::string> jobs;
  for (const auto& [id, parts] : facts_.jobs) {
    if (has_rank_on_two_nodes(parts)) jobs.insert(id);
  }
  if (jobs.empty()) return;
  const std::string times = fmt::format(
      "(({} > 0) * 0 + time())[{}s:{}s]", select_(kLossSeries.lockstep_gpus.name),
      facts_.window / kSecond, std::max(facts_.window / kLooksInWindow, kSecond) / kSecond);
  for (const auto& [pick, end] : {std::pair("min", &Stay::from), std::pair("max", &Stay::until)}) {
    ask(Reach(nodes_).only("workload", jobs), "jobs' moves",
        fmt::format("{0} by (instance, workload) ({0}_over_time({1}))", pick, times),
        [this, end = end](const QueryRow& row) { part_in(row).stay.*end = row.value; });
  }
}

}  // namespace whystall
