#include "stall/accounting/ledger.h"

#include <utility>
#include "base/maps.h"

namespace whystall {

namespace {

// These bound memory, however long the window.
constexpr std::size_t kMostStacks = 2048;
constexpr std::size_t kMostSteps = 2048;

auto& losses_of(auto& split, TimePart loss) {
  return loss == TimePart::input        ? split.stall
         : loss == TimePart::checkpoint ? split.checkpoint
         : loss == TimePart::overhead   ? split.overhead
                                        : split.unexplained;
}

}  // namespace

std::string_view words_for(State state) {
  switch (state) {
    case State::read:
      return "read";
    case State::fault:
      return "page fault";
    case State::metadata:
      return "metadata";
    case State::write:
      return "write";
    case State::cpu:
      return "running";
    case State::cpu_wait:
      return "waiting for a CPU";
    case State::startup:
      return "starting";
    case State::memory:
      return "memory";
    case State::socket:
      return "socket";
    case State::copy:
      return "copy to GPU";
    case State::gil:
      return "Python's lock";
    case State::garbage:
      return "collecting garbage";
    case State::lock:
      return "lock";
    case State::name_lookup:
      return "name lookup";
    case State::backoff:
      return "backing off";
    case State::other:
      break;
  }
  return "asleep";
}

void CodeProfile::add(const SharedFrame& top, State state, double seconds) {
  if (!top || seconds <= kRoundingError) return;
  entries_.try_emplace({top->hash, state}, Entry{top, state}).first->second.seconds += seconds;
  if (entries_.size() <= kMostStacks) return;
  const double least = largest_first()[kMostStacks / 2].seconds;
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.seconds <= least; });
}

void CodeProfile::add(const CodeProfile& more, double weight) {
  for (const auto& [key, entry] : more.entries_)
    add(entry.top, entry.state, entry.seconds * weight);
}

double CodeProfile::total() const {
  double seconds = 0;
  for (const auto& [key, entry] : entries_) seconds += entry.seconds;
  return seconds;
}

std::vector<CodeProfile::Entry> CodeProfile::largest_first() const {
  std::vector<Entry> entries;
  entries.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) entries.push_back(entry);
  std::ranges::stable_sort(entries, std::greater{}, &Entry::seconds);
  return entries;
}

void StepTimes::operator+=(const StepTimes& later) {
  count += later.count;
  seconds += later.seconds;
  latest.insert(latest.end(), later.latest.begin(), later.latest.end());
  if (latest.size() > kMostSteps) latest.erase(latest.begin(), latest.end() - kMostSteps);
}

StepTimes StepTimes::within(double window_seconds) const {
  if (latest.size() < 2 || to_seconds(latest[0].length) <= window_seconds) return *this;
  return {count - 1, seconds - to_seconds(latest[0].length), {latest.begin() + 1, latest.end()}};
}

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
  add_all(unlabelled, other.unlabelled);
  graph_computing += other.graph_computing;
  if (other.steps) (steps ? *steps : steps.emplace()) += *other.steps;
  for (const auto& [part, profile] : other.code) code[part].add(profile);
  lost_to_thread = other.lost_to_thread;
  add_all(input_by_clues, other.input_by_clues);
  loading_itself += other.loading_itself;
  saving_itself += other.saving_itself;
  add_all(reads, other.reads);
  pool_threads = std::max(pool_threads, other.pool_threads);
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
