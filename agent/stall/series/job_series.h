// Where each job's time went.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

struct JobSeries : Subject {
  Metric trainer_seconds{this, "whystall_trainer_seconds_total", counter, "workload",
                         "Time for which trainers were watched, summed over ranks."};
  Metric job_seconds{this, "whystall_job_seconds_total", counter, "workload part",
                     "The job's time on this node by part, counted once for ranks in lockstep."};
  Metric steps{this, "whystall_steps_total", counter, "workload",
               "Steps from one batch to the next, counted once for ranks in lockstep. It is absent "
               "where they cannot be counted."};
  Metric stall_seconds{this, "whystall_stall_seconds_total", counter, "workload hop reason",
                       "Time that trainers waited for input, summed over ranks."};
  Metric rank_stall_seconds{this, "whystall_rank_stall_seconds_total", counter, "workload rank",
                            "Time that one rank waited for input."};
  Metric source_stall_seconds{
      this, "whystall_source_stall_seconds_total", counter, "workload source",
      "Stalled time by the device, mount or server waited for, summed over ranks."};
  Metric checkpoint_seconds{this, "whystall_checkpoint_seconds_total", counter, "workload",
                            "Time that trainers spent on checkpoints, summed over ranks."};
  Metric checkpoint_hop_seconds{this, "whystall_checkpoint_hop_seconds_total", counter,
                                "workload hop", "The same time, by the hop that it was spent at."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    for (const auto& [id, job] : tick.jobs) {
      store.note_seen(job_owner(id), now);
      for (const auto& [pid, rank] : job.ranks) fill_rank(id, rank, tick, store);
      const Ledger& whole = job.counted().ledger;
      if (whole.steps)
        store.at(steps, {id}, job_owner(id)).value += static_cast<double>(whole.steps->count);
      for (const TimePart part : kTimeParts)
        store.at(job_seconds, {id, std::string(name_of(part))}, job_owner(id)).value +=
            whole.of(part);
    }
  }

 private:
  static bool can_be_seen(const ReasonInfo& reason, const RankPeriod& rank, const Period& period) {
    if (reason.hop == Hop::gpu_transfer && !rank.gpu.has_copy_times()) return false;
    return !reason.needs || period.measured_by(*reason.needs);
  }

  void fill_rank(const std::string& job, const RankPeriod& rank, const Period& tick,
                 SeriesStore& store) const {
    const std::string owner = job_owner(job);
    store.at(trainer_seconds, {job}, owner).value += rank.ledger.observed;
    store.at(checkpoint_seconds, {job}, owner).value += rank.checkpointing();
    const std::string number = std::to_string(rank.label);
    store.at(rank_stall_seconds, {job, number}, owner).value += rank.stalled();

    const auto add = [&](Reason reason, Hop hop, double seconds) {
      const std::string hop_name(name_of(hop));
      Series& series =
          is_checkpoint(reason)
              ? store.at(checkpoint_hop_seconds, {job, hop_name}, owner)
              : store.at(stall_seconds, {job, hop_name, std::string(info(reason).name)}, owner);
      series.value += seconds;
    };
    // Every reason gets a series from the start, or rate() would miss its first increase.
    for (const ReasonInfo& reason : kReasons) {
      if (reason.reason != Reason::blocking_call &&
          (!is_hang(reason.reason) || reason.reason == Reason::in_loader) &&
          can_be_seen(reason, rank, tick))
        add(reason.reason, reason.hop, 0);
    }
    for (const auto& [blame, seconds] : rank.charges) {
      if (blame.part != TimePart::input && blame.part != TimePart::checkpoint) continue;
      add(blame.reason, blame.hop, seconds);
      if (is_checkpoint(blame.reason) || blame.source.empty()) continue;
      store.at(source_stall_seconds, {job, blame.source}, owner).value += seconds;
    }
  }
};

inline constexpr JobSeries kJobSeries;

}  // namespace whystall
