// The Python stacks that were sampled in one tick. Only names and line numbers are kept.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "frame/tasks.h"

namespace whystall {

// What a function is for. stall/track/phase_rows.h has the rows for the known libraries.
enum class Phase : std::uint8_t {
  none,
  batch,    // asking a loader for the next batch
  loading,  // making batches
  checkpoint,
  logging,
  ranks,  // waiting for other ranks
  compute,
  importing,
};

constexpr bool is_known(Phase phase) { return phase <= Phase::importing; }

// A row of the table of phases, or of a config's additions to it.
struct PhaseRule {
  Phase phase = Phase::none;
  // Whole components of a path: its end, or with a closing slash a folder anywhere in it. With a
  // leading slash they must be its start. Empty for any file.
  std::string_view file;
  std::string_view functions;  // without their classes, and parted by spaces; empty for any

  bool matches_file(std::string_view path) const;
  bool matches_function(std::string_view qualified_name) const;
};

struct Function {
  std::string file;  // cut after site-packages/ or the standard library's folder
  std::string name;  // with its class from Python 3.11
  bool is_generator = false;
  Phase configured = Phase::none;  // by the config of the run that sampled it

  std::string_view plain_name() const;
  bool is_users() const;
  auto operator<=>(const Function&) const = default;
};
FIELDS(Function, 4, Stored<&T::file>, Stored<&T::name>, Stored<&T::is_generator>,
       Stored<&T::configured>)

// Counts from 1 in Stacks::calls. A stack is its innermost call, and 0 is the empty stack.
using CallId = std::uint32_t;

struct Call {
  CallId caller = 0;           // always an earlier one
  std::uint32_t function = 0;  // an index into Stacks::functions
  std::uint32_t line = 0;      // 0 if the instruction has none

  auto operator<=>(const Call&) const = default;
};
FIELDS(Call, 3, Stored<&T::caller>, Stored<&T::function>, Stored<&T::line>)

// Of a thread's CPU clock. It is not round, so as not to fall into step with a loop.
inline constexpr Nanos kLongestClockPeriod = 28'870 * kMicrosecond;

struct StackSample {
  Tid tid = 0;
  Nanos time = 0;
  CallId call = 0;
  // From the CPU clock: the running time that it stands for. 0 for a sample from a switch.
  Nanos ran = 0;
  std::optional<WaitKind> sleep;  // that began here
  std::uint32_t place = 0;        // as in Wait
  bool collects_garbage = false;
  bool is_cut = false;  // too deep, so the outermost calls are missing
};
FIELDS(StackSample, 8, Stored<&T::tid>, Stored<&T::time>, Stored<&T::call>, Stored<&T::ran>,
       Stored<&T::sleep>, Stored<&T::place>, Stored<&T::collects_garbage>, Stored<&T::is_cut>)

// A trainer has gone to sleep at a place, or has woken another thread from there.
struct Pass {
  Nanos time = 0;
  std::uint32_t place = 0;
  std::optional<WaitKind> sleep;
};
FIELDS(Pass, 3, Stored<&T::time>, Stored<&T::place>, Stored<&T::sleep>)

// What a sleeping thread's system call waits for.
struct Blocker {
  enum class Kind : std::uint8_t {
    other,
    lock,
    file_lock,
    full_pipe,
    empty_pipe,
    child,
    clock,
    stopped
  };

  Kind kind = Kind::other;
  std::string object;                  // the lock's file, or the pipe's name
  std::map<Pid, std::string> holders;  // of the lock or of the pipe's other end, with their names
  std::optional<Nanos> time_out;       // absent if it waits for ever, and 0 if that is not known
  std::optional<std::map<Pid, UserId>> users;  // of the holders
};
FIELDS(Blocker, 4, Stored<&T::kind>, Stored<&T::object>, Stored<&T::holders>, Stored<&T::time_out>,
       Stored<&T::users>)

constexpr bool is_known(Blocker::Kind kind) { return kind <= Blocker::Kind::stopped; }

// What a standing thread was found to wait for. Its stack is the sample of the same time.
struct Inspection {
  Nanos time = 0;
  Blocker blocker;
};
FIELDS(Inspection, 2, Stored<&T::time>, Stored<&T::blocker>)

// Whose stacks analysis would like to have.
struct StackWishes {
  std::set<Tid> trainers;     // to sample closely
  std::vector<Tid> followed;  // the threads that stalls lead to, the costliest first
  std::set<Pid> unwanted;     // whose stacks tell nothing, unless they are followed or inspected
  std::set<Pid> inspected;    // they stand still, and so leave no samples
};

// It needs no other frame to be understood.
struct Stacks {
  std::vector<Function> functions;
  std::vector<Call> calls;
  std::vector<StackSample> samples;   // each thread's are in order of time
  std::set<Pid> read;                 // the processes whose stacks can be read
  std::set<Tid> clocked;              // the trainers that are also sampled while they run
  std::map<Pid, std::string> unread;  // Python processes whose stacks cannot be read, and why
  std::optional<std::map<Tid, std::vector<Pass>>> passes;  // in order of time
  std::optional<std::map<Tid, Inspection>> inspections;

  // Whether every index leads somewhere, and no chain of callers is a loop.
  bool is_sound() const;
  std::vector<const Call*> outermost_first(CallId innermost) const;
};
FIELDS(Stacks, 6, Stored<&T::functions>, Stored<&T::calls>, Stored<&T::samples>, Stored<&T::read>,
       Stored<&T::clocked>, Stored<&T::unread>, Stored<&T::passes>, Stored<&T::inspections>)

// Adds functions and calls to stacks that have none yet, each once.
class StackBuilder {
 public:
  explicit StackBuilder(Stacks& stacks) : stacks_(stacks) {}

  std::uint32_t add(const Function& function);
  CallId add(const Call& call);

 private:
  Stacks& stacks_;
  std::map<Function, std::uint32_t> functions_;
  std::map<Call, CallId> calls_;
};

// Without the samples and the names of any other threads and processes.
Stacks only_of(const Stacks& stacks, const std::set<Tid>& threads, const std::set<Pid>& processes);

}  // namespace whystall
