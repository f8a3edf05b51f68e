// The answer for one window. Text in it may come from jobs: views must clean it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fields.h"
#include "base/maps.h"
#include "frame/identity.h"
#include "frame/node.h"
#include "path/model/path.h"
#include "stall/model/hang.h"
#include "stall/model/reason.h"
#include "stall/model/spell.h"

namespace whystall {

struct Spread {
  double p50 = 0;
  double p99 = 0;
};

inline std::optional<Spread> spread_of(const Histogram& latencies, std::uint64_t fewest = 1) {
  if (latencies.count() < fewest) return std::nullopt;
  return Spread{latencies.quantile(0.5), latencies.quantile(0.99)};
}

// One reason for lost time, told in words.
struct Cause {
  Reason reason = Reason::unknown;
  std::string subject;
  double seconds = 0;
  double share = 0;  // of all the time lost
  std::vector<std::string> evidence;
  std::vector<std::string> advice;  // lines
  Endpoint peer;                    // where one is waited for
};
FIELDS(Cause, 7, Stored<&T::reason>, Stored<&T::subject>, Stored<&T::seconds>, Stored<&T::share>,
       Stored<&T::evidence>, Stored<&T::advice>, Unstored<&T::peer>)

// What a job's owner asks of the scheduler, in its words: --mem and 112M.
struct SchedulerRequest {
  std::string name;
  std::string value;
};
FIELDS(SchedulerRequest, 2, Stored<&T::name>, Stored<&T::value>)

// One change, and what it would gain.
struct Fix {
  using Value = std::variant<std::monostate, bool, double, std::string>;

  std::string setting;
  Value from, to;
  std::optional<double> speedup;  // steps a second afterwards, over now
  std::string text;
  std::string command;            // root's, which makes the change while the job runs
  std::optional<double> workers;  // where their number must change with it
  std::optional<SchedulerRequest> request;
};
FIELDS(Fix, 8, Stored<&T::setting>, Stored<&T::from>, Stored<&T::to>, Stored<&T::speedup>,
       Stored<&T::text>, Stored<&T::command>, Stored<&T::workers>, Stored<&T::request>)

struct Verdict {
  bool healthy = false;
  bool undecided = false;  // no loss is seen, and no health either; its one cause says why
  bool idle = false;       // that, since nothing trains here
  Confidence confidence = Confidence::low;
  std::vector<Cause> causes;       // largest first; empty when healthy
  std::vector<std::string> notes;  // evidence that belongs to no one cause
  std::vector<std::string> ruled_out;
  std::vector<Fix> fixes;         // the best first
  std::string no_help;            // on a usual fix that would gain nothing here
  std::vector<CodeShare> code;    // the largest first
  std::vector<LostStack> stacks;  // likewise
  std::optional<Hang> hang;

  void leave_out_commands();
  bool is_trouble() const { return !healthy && !undecided; }
  std::string_view cause() const { return healthy ? "healthy" : info(causes.at(0).reason).cause; }
  std::optional<std::string_view> reason() const {
    if (healthy || causes.at(0).reason == Reason::unknown) return std::nullopt;
    return info(causes[0].reason).name;
  }
};

struct CudaReport {
  CudaProbes probes;
  CudaCounters calls;
};

// Seconds.
struct WorkerTimes {
  double observed = 0;
  double running = 0;
  double awaiting_cpu = 0;
  double awaiting_input = 0;
  double stall_caused = 0;

  void operator+=(const WorkerTimes& more) {
    observed += more.observed;
    running += more.running;
    awaiting_cpu += more.awaiting_cpu;
    awaiting_input += more.awaiting_input;
    stall_caused += more.stall_caused;
  }
};
FIELDS(WorkerTimes, 5, Stored<&T::observed>, Stored<&T::running>, Stored<&T::awaiting_cpu>,
       Stored<&T::awaiting_input>, Stored<&T::stall_caused>)

// Shares of the time observed, which add up to 1.
using TimeShares = std::map<TimePart, double>;

struct StepReport {
  std::uint64_t count = 0;
  double seconds = 0;  // the mean
  Spread spread;
};

struct RankReport {
  Pid pid = 0;
  std::optional<std::uint32_t> rank;
  std::size_t workers = 0;
  double stall_ratio = 0;
  double checkpoint_ratio = 0;
  // The part of all losses in which its GPU was idle, or all of them if that is not known.
  double loss_ratio = 0;
  std::set<GpuIndex> gpus;
  std::optional<double> gpu_idle_ratio;
  std::optional<CudaReport> cuda;
  std::map<Hop, double> hop_loss_ratios;    // of input
  std::map<Tid, WorkerTimes> worker_times;  // of the workers that have not exited
  TimeShares time;
  TimeShares losses;  // the parts of loss_ratio
  std::optional<StepReport> steps;
};

// The same job in an earlier recording.
struct Baseline {
  std::string id;
  std::string command;
  double observed_seconds = 0;
  RankReport whole;
  std::map<Hop, double> hops;
  Verdict verdict;
  double loss_before = 0;
  double loss_after = 0;
  std::optional<double> speedup;  // in steps a second
  bool is_measured = false;       // or else it assumes that a step costs the same in both
};

// GPU-seconds, over those of a job's GPUs whose activity is known.
struct JobGpus {
  std::set<GpuIndex> indices;
  double measured = 0;
  std::map<Hop, double> lost;
  double lost_saving = 0;
  double idle_otherwise = 0;

  double all_lost() const { return total_of(lost) + lost_saving; }
};
FIELDS(JobGpus, 5, Stored<&T::indices>, Stored<&T::measured>, Stored<&T::lost>,
       Stored<&T::lost_saving>, Stored<&T::idle_otherwise>)

// The ratios, hops and verdict are of its ranks in lockstep together, or else of the worst rank.
struct JobReport {
  JobIdentity identity;
  std::string command;
  std::vector<Pid> pids;
  std::vector<RankReport> ranks;
  std::size_t worst_rank = 0;  // an index into ranks
  RankReport whole;            // with the worst rank's PID and number
  bool is_in_lockstep = false;
  bool has_stacks = false;
  std::optional<double> startup_seconds;
  double observed_seconds = 0;
  double cpu_denied_ratio = 0;  // the trainer's waits for a CPU outside the hand-off
  std::map<Hop, double> hops;   // stalled seconds; a hop that is not measured is absent
  double unattributed_seconds = 0;
  std::map<Hop, double> checkpoint_hops;
  std::map<Hop, Spread> spreads;
  std::optional<Hop> most_variable_hop;
  JobGpus gpus;
  Verdict verdict;
  std::vector<Spell> spells;
  std::optional<Baseline> baseline;

  const RankReport& worst() const { return ranks.at(worst_rank); }
};

// These three hold the frame's own counters, so that a new field reaches the views by itself, and
// add what takes another table to work out.
struct DeviceReport {
  DiskCounters counters;
  double busy_ratio = 0;
  std::vector<IoUse> owners;  // most bytes first
  std::vector<std::string> members;
};

struct PeerReport {
  PeerCounters counters;
  ProbeCounters probes;
  std::map<std::string_view, double> waited;  // seconds, by phase
};

// One kind of NFS call or FUSE request.
struct MountOpReport {
  std::string mount;
  std::string server;  // empty for FUSE
  std::string op;
  RpcCounters counters;  // FUSE has only `total`
};

// Trouble on the node that needs no stall.
struct Finding {
  std::string kind;
  Severity severity = Severity::warning;
  std::string subject;
  std::string text;
  double bandwidth_drop = 0;  // the share of throughput lost meanwhile
};

// Stands in for a collector's name in the blind spot that says less was seen than was asked for.
inline constexpr std::string_view kShortfall = "recorder";

struct BlindSpot {
  std::string collector;
  std::string why;
  std::string remedy;
  bool is_of_absent_hardware = false;
};

struct Report {
  double window_seconds = 0;
  double unix_end_seconds = 0;
  std::vector<JobReport> jobs;  // worst first
  NodeCounters node;            // the change over the window
  std::vector<DeviceReport> devices;
  std::vector<PeerReport> peers;  // longest waited for first
  std::vector<MountOpReport> mount_ops;
  std::vector<PathReport> traces;  // to the peers that verdicts blame the network for
  std::vector<Finding> findings;
  std::vector<BlindSpot> blind_spots;

  void leave_out_commands();
  bool has_problem() const {
    for (const JobReport& job : jobs) {
      if (job.verdict.is_trouble()) return true;
    }
    return !findings.empty();
  }
};

}  // namespace whystall
