#include "stall/accounting/ledger.h"

#include <utility>
#include "base/maps.h"

namespace whystall {

void add_scaled(TimeByState& into, const TimeByState& by_state, double seconds) {
  const double scale = ratio(seconds, total_of(by_state));
  if (scale <= 0) return;
  for (const auto& [activity, amount] : by_state) into[activity] += amount * scale;
}

Ledger& Ledger::operator+=(const Ledger& other) {
  observed += other.observed;
  add_all(stall, other.stall);
  add_all(checkpoint, other.checkpoint);
  ran += other.ran;
  cpu_denied += other.cpu_denied;
  other_waits += other.other_waits;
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
