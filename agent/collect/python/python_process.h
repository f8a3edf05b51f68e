// One watched process, from one exec to the next: the search for its interpreter, the reading of
// its code, its threads' clocks, and their inspection. All are errands, of which it has one at a
// time.
#pragma once

#include "collect/python/cpu_clock.h"
#include "collect/python/errands.h"
#include "collect/python/interpreter_finder.h"
#include "collect/python/raw_stacks.h"

namespace whystall {

// What errands need. They share it, since they can outlive the collector.
struct ErrandKit {
  InterpreterFinder finder;
  std::vector<PhaseSetting> phases;
  Descriptor clock_program;
  HostDirectories directories;
};

class PythonProcess {
 public:
  // From any of its threads.
  PythonProcess(const ThreadSample& thread, std::uint32_t serial,
                std::shared_ptr<const ErrandKit> kit);

  // Whether that thread is of this process, with no exec since.
  bool has(const ThreadSample& thread) const { return thread.exec_count == exec_count_; }
  std::uint32_t serial() const { return serial_; }
  Pid forked_from() const { return forked_from_; }

  // Null until its interpreter has been found.
  const PythonRuntime* runtime() const { return is_found() ? &search_.runtime : nullptr; }
  std::optional<ws_interpreter> interpreter() const;

  // Each adds an errand if one is due. Call finish_errand() once they have run.
  void search(const PythonRuntime* inherited, Errands& errands);
  void read_code(std::set<CodeKey> keys, Errands& errands);
  void start_clocks(Errands& errands);
  // Takes the thread pointer of each thread.
  void inspect(std::map<Tid, RemoteAddress> threads, Errands& errands);
  void finish_errand(CodeCache& cache);

  // The trainer is 0 if it has none.
  void set_roles(Tid trainer, std::set<Tid> followed);
  void count_sleeps(const Slice& slice);
  void adjust_clocks(SamplingPace pace);

  // What the inspections that have ended found.
  struct Findings {
    std::vector<RawStack> stacks;
    std::map<Tid, Inspection> inspections;
  };
  Findings take_findings() { return std::exchange(findings_, {}); }

  void count_walk(bool is_broken) { ++(is_broken ? broken_walks_ : whole_walks_); }
  // Lists it as read, clocked or unread for the tick that has ended.
  void report(Stacks& stacks);

 private:
  using Codes = std::vector<std::pair<CodeKey, PythonCode>>;

  using Clocks = std::map<Tid, Result<CpuClock>>;

  bool wants_clock(Tid tid) const { return tid == trainer_ || followed_.contains(tid); }
  bool is_found() const { return search_.outcome == InterpreterSearch::Outcome::found; }
  bool is_busy() const {
    return searching_.valid() || reading_.valid() || starting_clocks_.valid() ||
           inspecting_.valid();
  }
  std::string obstacle() const;

  std::shared_ptr<const ErrandKit> kit_;
  Pid pid_;
  UserId user_;
  Pid forked_from_;
  std::uint32_t exec_count_;
  std::uint32_t serial_;
  bool is_named_python_;

  std::future<InterpreterSearch> searching_;
  InterpreterSearch search_;
  int searches_ = 0;
  int unreadable_in_a_row_ = 0;
  Nanos search_after_ = 0;

  std::future<Codes> reading_;
  int busy_ticks_ = 0;
  std::size_t whole_walks_ = 0;
  std::size_t broken_walks_ = 0;

  Tid trainer_ = 0;
  std::set<Tid> followed_;
  std::future<Clocks> starting_clocks_;
  Clocks clocks_;

  std::future<Findings> inspecting_;
  Findings findings_;
  Nanos inspect_after_ = 0;
};

}  // namespace whystall
