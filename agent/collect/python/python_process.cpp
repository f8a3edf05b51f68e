#include "collect/python/python_process.h"

#include "base/maps.h"
#include "collect/python/blockers.h"
#include "collect/python/sleeping_stacks.h"

namespace whystall {
namespace {

// A program can load Python at any time. The wait doubles, from within a tick to about a minute.
constexpr Nanos kFirstSearchWait = 62 * kMillisecond;
constexpr int kMostSearchDoublings = 10;
// A sample can catch a frame half made, so a few broken walks mean nothing.
constexpr std::size_t kFewestBrokenWalks = 5;
// These bound the cost of inspections.
constexpr Nanos kInspectionsApart = 1500 * kMillisecond;
constexpr std::size_t kMostInspectedThreads = 64;

}  // namespace

PythonProcess::PythonProcess(const ThreadSample& thread, std::uint32_t serial,
                             std::shared_ptr<const ErrandKit> kit)
    : kit_(std::move(kit)),
      pid_(thread.pid),
      user_(thread.user),
      forked_from_(thread.forked ? thread.parent_pid : 0),
      exec_count_(thread.exec_count),
      serial_(serial),
      is_named_python_(thread.name.starts_with("python") || thread.name.starts_with("pt_")) {}

std::optional<ws_interpreter> PythonProcess::interpreter() const {
  if (!is_found()) return std::nullopt;
  ws_interpreter interpreter = search_.interpreter;
  interpreter.serial = serial_;
  interpreter.exec_count = exec_count_;
  interpreter.trainer = trainer_;
  interpreter.is_followed = followed_.empty() ? 0 : 1;
  return interpreter;
}

void PythonProcess::search(const PythonRuntime* inherited, Errands& errands) {
  const Nanos now = monotonic_now();
  if (is_found() || is_busy() || now < search_after_) return;
  search_after_ = now + (kFirstSearchWait << searches_);
  searches_ = std::min(searches_ + 1, kMostSearchDoublings);
  searching_ = errands.add(user_, [kit = kit_, pid = pid_,
                                   runtime = inherited ? std::optional(*inherited) : std::nullopt] {
    return kit->finder.search(pid, runtime);
  });
}

void PythonProcess::read_code(std::set<CodeKey> keys, Errands& errands) {
  if (!is_found() || is_busy()) return;
  reading_ = errands.add(user_, [kit = kit_, pid = pid_, interpreter = search_.interpreter,
                                 wanted = std::move(keys)] {
    Codes codes;
    const auto memory = ProcessMemory::open(pid);
    if (!memory) return codes;
    for (const CodeKey& key : wanted) {
      auto code = read_python_code(*memory, interpreter, key.address, key.fingerprint, kit->phases);
      if (code) codes.emplace_back(key, std::move(*code));
    }
    return codes;
  });
}

void PythonProcess::start_clocks(Errands& errands) {
  std::set<Tid> missing = followed_;
  missing.insert(trainer_);
  std::erase_if(missing, [&](Tid tid) { return tid == 0 || clocks_.contains(tid); });
  if (!is_found() || is_busy() || missing.empty()) return;
  starting_clocks_ = errands.add(user_, [kit = kit_, missing] {
    Clocks clocks;
    for (const Tid tid : missing) clocks.emplace(tid, CpuClock::start(tid, kit->clock_program));
    return clocks;
  });
}

void PythonProcess::inspect(std::map<Tid, RemoteAddress> threads, Errands& errands) {
  const Nanos now = monotonic_now();
  if (is_busy() || now < inspect_after_) return;
  inspect_after_ = now + kInspectionsApart;
  inspecting_ = errands.add(user_, [kit = kit_, pid = pid_, python = interpreter(), now,
                                    trainer = trainer_, sleepers = std::move(threads)]() mutable {
    Findings found;
    const auto memory = ProcessMemory::open(pid);
    if (!memory) return found;
    for (const auto& [tid, pointer] : sleepers) {
      if (found.inspections.size() == kMostInspectedThreads) break;
      if (auto blocker = find_blocker(kit->directories, *memory, pid, tid, tid == trainer))
        found.inspections[tid] = {now, std::move(*blocker)};
    }
    std::erase_if(sleepers,
                  [&](const auto& one) { return !found.inspections.contains(one.first); });
    if (python) found.stacks = read_sleeping_stacks(*memory, *python, sleepers, now);
    return found;
  });
}

void PythonProcess::finish_errand(CodeCache& cache) {
  if (auto search = take_if_ended(searching_)) {
    search_ = std::move(*search);
    const bool is_unreadable = search_.outcome == InterpreterSearch::Outcome::unreadable;
    unreadable_in_a_row_ = is_unreadable ? unreadable_in_a_row_ + 1 : 0;
  }
  if (auto codes = take_if_ended(reading_)) {
    for (auto& [key, code] : *codes) cache.add(key, std::move(code), user_);
  }
  if (auto clocks = take_if_ended(starting_clocks_)) clocks_.merge(*clocks);
  if (auto findings = take_if_ended(inspecting_)) findings_ = std::move(*findings);
  if (!is_busy()) busy_ticks_ = 0;
}

void PythonProcess::set_roles(Tid trainer, std::set<Tid> followed) {
  trainer_ = trainer;
  followed_ = std::move(followed);
  std::erase_if(clocks_, [&](const auto& entry) { return !wants_clock(entry.first); });
}

void PythonProcess::count_sleeps(const Slice& slice) {
  auto* clock = find_in(clocks_, slice.tid);
  if (!clock || !*clock) return;
  for (const Wait& wait : slice.waits) (*clock)->count_sleeps(wait.count);
}

// Workers are alike and their samples are pooled, so each needs fewer than a trainer.
void PythonProcess::adjust_clocks(SamplingPace pace) {
  for (auto& [tid, clock] : clocks_) {
    if (clock) clock->adjust(tid == trainer_ ? pace : SamplingPace::sparing);
  }
}

// Why its stacks are missing, if it is known or likely to be Python.
std::string PythonProcess::obstacle() const {
  using Outcome = InterpreterSearch::Outcome;
  if (busy_ticks_ > 1 && (is_found() || is_named_python_))
    return "its memory or its files could not be read in time";
  if (search_.outcome == Outcome::hidden && is_named_python_) return search_.obstacle;
  // One that is caught while it starts or ends fails a search too.
  if (unreadable_in_a_row_ > 1) return search_.obstacle;
  if (broken_walks_ >= kFewestBrokenWalks && broken_walks_ > whole_walks_)
    return "its frames could not be followed";
  return {};
}

void PythonProcess::report(Stacks& stacks) {
  if (is_busy()) ++busy_ticks_;
  if (std::string why = obstacle(); !why.empty()) {
    stacks.unread[pid_] = std::move(why);
  } else if (is_found()) {
    stacks.read.insert(pid_);
    const auto* clock = find_in(clocks_, trainer_);
    if (clock && *clock) stacks.clocked.insert(trainer_);
    if (clock && !*clock) stacks.unread[pid_] = clock->error().what;
  }
  whole_walks_ = broken_walks_ = 0;
}

}  // namespace whystall
