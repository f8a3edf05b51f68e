// Where one rank's time went, before any resource evidence is weighed. All times are seconds.
#pragma once

#include <compare>
#include <map>

#include "frame/histogram.h"
#include "frame/remote.h"
#include "stall/model/report.h"
#include "stall/track/steps.h"

namespace whystall {

// What a thread was doing. It is stored by number, so a new one goes at the end.
enum class State : std::uint8_t {
  read,
  fault,
  metadata,
  write,
  cpu,
  cpu_wait,
  startup,
  memory,
  socket,
  copy,     // to a GPU
  gil,      // waiting for Python's lock
  garbage,  // collecting it
  lock,     // on a file, or one that loaders share
  name_lookup,
  backoff,  // asleep after a server's short reply
  other,
};

constexpr bool is_known(State state) { return state <= State::other; }

std::string_view words_for(State state);

// One wait of this length suggests a hang, since even slow storage answers a request sooner.
inline constexpr Nanos kStuck = 2 * kSecond;

inline constexpr double kRoundingError = 1e-12;  // seconds

// A state, with what was waited on.
struct Activity {
  State state = State::other;
  DeviceId filesystem = 0;
  DeviceId disk = 0;
  bool stuck = false;  // in one wait of kStuck or more
  PeerId peer = 0;     // of a socket
  // The thread that holds Python's lock, or else the process, if that is outside the job.
  std::uint32_t owner = 0;
  bool hands_off = false;  // it runs only to move batches between processes

  bool is_reading() const { return state == State::read || state == State::fault; }
  bool is_on_file() const {
    return is_reading() || state == State::metadata || state == State::write;
  }
  auto operator<=>(const Activity&) const = default;
};
FIELDS(Activity, 7, Stored<&T::state>, Stored<&T::filesystem>, Stored<&T::disk>, Stored<&T::stuck>,
       Stored<&T::peer>, Stored<&T::owner>, Stored<&T::hands_off>)

using TimeByState = std::map<Activity, double>;

inline constexpr std::array kLosses{TimePart::input, TimePart::checkpoint, TimePart::overhead,
                                    TimePart::unexplained};

// A trainer's time by part, and each loss by what it was spent on.
struct TimeSplit {
  TimeByState stall;
  TimeByState checkpoint;
  TimeByState overhead;
  TimeByState unexplained;
  double other_ranks = 0;
  double compute = 0;

  const TimeByState& losses_in(TimePart loss) const;
  double of(TimePart part) const;
  double total() const;

  void add(TimePart part, const Activity& activity, double seconds);
  void add(TimePart part, const TimeSplit& more, double weight);
  void add(const TimeSplit& more);
};

// Lost time by the stack that it was spent in.
class CodeProfile {
 public:
  struct Entry {
    SharedFrame top;
    State state = State::other;
    double seconds = 0;
  };

  void add(const SharedFrame& top, State state, double seconds);
  void add(const CodeProfile& more, double weight = 1);
  double total() const;
  std::vector<Entry> largest_first() const;

 private:
  std::map<std::pair<std::uint64_t, State>, Entry> entries_;
};

struct StepTimes {
  std::uint64_t count = 0;
  double seconds = 0;
  std::vector<Step> latest;  // all, up to a limit

  void operator+=(const StepTimes& later);
  // Without a step that is longer than the window, if there are others: that was a break before it.
  StepTimes within(double window_seconds) const;
};
FIELDS(StepTimes, 3, Stored<&T::count>, Stored<&T::seconds>, Stored<&T::latest>)

// Its parts add up to the time observed.
struct Ledger : TimeSplit {
  double observed = 0;

  // The trainer.
  double ran = 0;
  double ran_for_input = 0;
  double cpu_denied = 0;  // waits for a CPU, outside the losses
  double guessed = 0;     // of the losses: laid to work that only went on at the same time
  // Of each part, the time that nothing shows to belong to it: running in no known frame, a wait
  // for what is no source of data, or writes that are told apart by their size.
  std::map<TimePart, double> unlabelled;
  double graph_computing = 0;  // waits for threads that run, in a step that holds its own loader
  std::map<Tid, double> stall_by_worker;
  std::map<Pid, double> outsiders;             // that its waits led to or through
  std::map<std::uint32_t, std::string> names;  // of the activities' owners
  std::optional<StepTimes> steps;
  std::map<TimePart, CodeProfile> code;
  std::map<Tid, double> lost_to_thread;    // in the latest tick
  std::map<Clues, double> input_by_clues;  // of the trainer's own stack
  double loading_itself = 0;               // of its stall, the time that is no other thread's
  double saving_itself = 0;                // likewise of its checkpoints

  // The loader, and the trainer's own file waits, during stalls or not.
  TimeByState work;
  std::map<Tid, WorkerTimes> worker_times;
  TimeByState file_wait_counts;         // numbers of waits, not seconds
  Histogram file_waits;                 // of input
  std::map<DeviceId, Histogram> reads;  // by filesystem
  Histogram node_bursts;                // on a CPU or waiting for one, between two sleeps
  double longest_file_wait = 0;
  double longest_cpu_wait = 0;  // the total of the thread that waited most
  double worker_starts = 0;
  std::size_t pool_threads = 0;  // the most native threads that computed side by side in one worker

  Ledger& operator+=(const Ledger& other);
};
FIELDS(Ledger, 29, Stored<&T::stall>, Stored<&T::checkpoint>, Stored<&T::overhead>,
       Stored<&T::unexplained>, Stored<&T::other_ranks>, Stored<&T::compute>, Stored<&T::observed>,
       Stored<&T::ran>, Stored<&T::ran_for_input>, Stored<&T::cpu_denied>, Stored<&T::guessed>,
       Stored<&T::unlabelled>, Stored<&T::graph_computing>, Stored<&T::stall_by_worker>,
       Stored<&T::names>, Stored<&T::steps>, Stored<&T::input_by_clues>, Stored<&T::loading_itself>,
       Stored<&T::saving_itself>, Stored<&T::work>, Stored<&T::worker_times>,
       Stored<&T::file_wait_counts>, Stored<&T::file_waits>, Stored<&T::reads>,
       Stored<&T::node_bursts>, Stored<&T::longest_file_wait>, Stored<&T::longest_cpu_wait>,
       Stored<&T::worker_starts>, Stored<&T::pool_threads>, Unstored<&T::outsiders>,
       Unstored<&T::code>, Unstored<&T::lost_to_thread>)

// The total of the activities that match.
template <typename Match>
double total_where(const TimeByState& by_state, Match match) {
  double total = 0;
  for (const auto& [activity, amount] : by_state) total += match(activity) ? amount : 0;
  return total;
}

inline double total_in_state(const TimeByState& by_state, State state) {
  return total_where(by_state, [&](const Activity& activity) { return activity.state == state; });
}

}  // namespace whystall
