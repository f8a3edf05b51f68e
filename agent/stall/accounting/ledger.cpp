#include "stall/accounting/ledger.h"

#include <utility>
#include "base/maps.h"

namespace whystall {

namespace {

auto& losses_of(auto& split, TimePart loss) {
  return loss == TimePart::input        ? split.stall
         : loss == TimePart::checkpoint ? split.checkpoint
         : loss == TimePart::overhead   ? split.overhead
                                        : split.unexplained;
}

}  // namespace

const TimeByState& TimeSplit::losses_in(TimePart loss) const { return losses_of(*this, loss); }

double TimeSplit::of(TimePart part) const {
  if (is_loss(part)) return total_of(losses_in(part));
  return part == TimePart::compute ? compute : other_ranks;
}

double TimeSplit::total() const {
  double seconds = 0;
  for (const TimePart part : kTimeParts) seconds += of(part);
  return seconds;
}

void TimeSplit::add(TimePart part, const Activity& activity, double seconds) {
  if (seconds <= kRoundingError) return;
  (is_loss(part)               ? losses_of(*this, part)[activity]
   : part == TimePart::compute ? compute
                               : other_ranks) += seconds;
}

void TimeSplit::add(TimePart part, const TimeSplit& more, double weight) {
  if (!is_loss(part)) return add(part, Activity{}, weight * more.of(part));
  for (const auto& [activity, seconds] : more.losses_in(part))
    add(part, activity, weight * seconds);
}

void TimeSplit::add(const TimeSplit& more) {
  for (const TimePart part : kTimeParts) add(part, more, 1);
}

Ledger& Ledger::operator+=(const Ledger& other) {
  add(other);
  observed += other.observed;
  ran += other.ran;
  ran_for_input += other.ran_for_input;
  cpu_denied += other.cpu_denied;
  hanging += other.hanging;
  guessed += other.guessed;
  add_all(outsiders, other.outsiders);
  names.insert(other.names.begin(), other.names.end());
  add_all(stall_by_worker, other.stall_by_worker);
  add_all(work, other.work);
  // Workers may come and go with every epoch.
  for (const auto& [tid, times] : std::exchange(worker_times, other.worker_times)) {
    if (WorkerTimes* later = find_in(worker_times, tid)) *later += times;
  }
  add_all(file_wait_counts, other.file_wait_counts);
  file_waits += other.file_waits;
  node_bursts += other.node_bursts;
  longest_file_wait = std::max(longest_file_wait, other.longest_file_wait);
  longest_cpu_wait += other.longest_cpu_wait;
  worker_starts += other.worker_starts;
  return *this;
}

}  // namespace whystall
