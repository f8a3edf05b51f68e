#include "stall/recent_ticks.h"

#include <algorithm>

#include "base/maps.h"
#include "stall/report/reporting.h"
#include "stall/verdict/verdict.h"

namespace whystall {
namespace {

// A new stall needs two ticks. It is given in seconds because a command, or trouble on the fabric,
// can cut ticks short.
constexpr double kShortestNewStallSeconds = 1.5;

// Ticks are not exactly a second long, so the window may run over by half of one.
constexpr Nanos kWindowSlack = kSecond / 2;

bool is_stalled(const JobPeriod* job, double threshold) {
  return job && !job->ranks.empty() && job->whole().is_stalled(threshold);
}

bool is_healthy_throughout(const auto& ticks, const std::string& id, double threshold) {
  return std::ranges::all_of(ticks, [&](const Period& tick) {
    const JobPeriod* job = find_in(tick.jobs, id);
    const auto is_healthy = [&](const auto& entry) {
      return is_plainly_healthy(entry.second, threshold);
    };
    return !job || (!is_stalled(job, threshold) && std::ranges::all_of(job->ranks, is_healthy));
  });
}

JobPeriod job_over(auto first_tick, auto end, const std::string& id) {
  JobPeriod job;
  for (auto tick = first_tick; tick != end; ++tick) {
    if (const JobPeriod* part = find_in(tick->jobs, id)) job.append(*part);
  }
  return job;
}

}  // namespace

void RecentTicks::add(const Period& tick) {
  ticks_.push_back(tick);
  // The newest always stays, however long it was.
  while (ticks_.size() > 1 && tick.span.end - ticks_.front().span.start > length_ + kWindowSlack)
    ticks_.pop_front();
}

Period RecentTicks::total() const {
  Period window;
  for (const Period& tick : ticks_) window.append(tick);
  return window;
}

std::map<std::string, Period> RecentTicks::new_stalls(const Analyzer& analyzer,
                                                      double threshold) const {
  std::map<std::string, Period> stalls;
  if (ticks_.empty()) return stalls;
  for (const auto& entry : ticks_.back().jobs) {
    const std::string& id = entry.first;
    const auto stalls_in = [&](const Period& tick) {
      return is_stalled(find_in(tick.jobs, id), threshold);
    };
    const auto first = std::find_if_not(ticks_.rbegin(), ticks_.rend(), stalls_in).base();
    if (first == ticks_.end() || first == ticks_.begin()) continue;
    if (const JobPeriod before = job_over(ticks_.begin(), first, id);
        is_stalled(&before, threshold))
      continue;
    if (!stalls_in(analyzer.preview())) continue;

    Period stall;
    const auto take = [&](const Period& tick) {
      stall.append_node(tick);
      stall.jobs[id].append(tick.jobs.at(id));
    };
    std::for_each(first, ticks_.end(), take);
    take(analyzer.preview());
    if (stall.seconds >= kShortestNewStallSeconds) stalls[id] = std::move(stall);
  }
  return stalls;
}

Report RecentTicks::report(const Period& window, const Analyzer& analyzer, double threshold) const {
  Report report = make_report(window, threshold);
  const auto stalls = new_stalls(analyzer, threshold);
  for (JobReport& job : report.jobs) {
    if (const Period* stall = find_in(stalls, job.identity.id))
      job = report_job(*stall, stall->jobs.at(job.identity.id), threshold);
  }
  put_worst_first(report.jobs);
  return report;
}

std::map<std::string, Verdict> RecentTicks::explain(const std::map<std::string, Fixes>& jobs,
                                                    const Analyzer& analyzer,
                                                    double threshold) const {
  std::map<std::string, Verdict> verdicts;
  if (jobs.empty()) return verdicts;
  const auto stalls = new_stalls(analyzer, threshold);
  Period window;
  for (const Period& tick : ticks_) window.append_node(tick);
  for (const auto& [id, fixes] : jobs) {
    const Period* stall = find_in(stalls, id);
    const JobPeriod job = stall ? stall->jobs.at(id) : job_over(ticks_.begin(), ticks_.end(), id);
    verdicts[id] = judge_job(stall ? *stall : window, job, threshold, fixes);
  }
  return verdicts;
}

std::map<std::string, Verdict> RecentTicks::verdicts(const Analyzer& analyzer,
                                                     double threshold) const {
  std::map<std::string, Verdict> verdicts;
  if (ticks_.empty()) return verdicts;
  const auto stalls = new_stalls(analyzer, threshold);
  for (const auto& [id, newest] : ticks_.back().jobs) {
    if (is_healthy_throughout(ticks_, id, threshold)) {  // the usual case, with nothing to add up
      verdicts[id] = {.healthy = true};
      continue;
    }
    const Period* stall = find_in(stalls, id);
    const JobPeriod job = stall ? stall->jobs.at(id) : job_over(ticks_.begin(), ticks_.end(), id);
    verdicts[id] = judge_without_words(job.whole(), threshold);
  }
  return verdicts;
}

}  // namespace whystall
