#include <fmt/format.h>

#include "checks.h"

namespace gpu_check {
namespace {

constexpr Nanos kTorchPatience = 90 * kSecond;
constexpr Nanos kCompilerPatience = 200 * kSecond;
// Probes are set once the trainer has been found, which may take a tick or two of the window.
constexpr double kMostSecondsUnprobed = 2;
// Counting each call in both the runtime and the driver would give more.
constexpr double kMostCounted = 1.15;

struct Training {
  std::string mode;
  std::string planted;
  std::string verdict;
  std::string copy = "non_blocking";  // as tests/lab/workload/common.py names it
  std::vector<std::string> evidence;
};

const std::vector<Training> kTrainings{
    {"healthy", "The loader keeps up, and its batches are pinned.", "healthy"},
    {"starved", "The one worker needs two steps' time for a batch.", "client_throttling/cpu_bound"},
    {"pageable",
     "Each step copies pageable memory for as long as its kernels run.",
     "gpu_transfer/slow_copy",
     "pageable",
     {"pageable"}},
    {"sync", "The loop reads its loss in each step, and so waits for its GPU.", "healthy"},
};
const Training kCompiled{"compile", "A model under torch.compile, whose worker cannot keep up.",
                         "client_throttling/cpu_bound"};

// As Truth in tests/lab/truth.py.
Json truth_of(const Training& training, const std::string& stack, const Process& loop,
              const Observation& seen, Nanos window) {
  const double origin = std::floor(seen.run.start);
  const auto moved = [&](double time) { return std::round((time - origin) * 1e6) / 1e6; };
  Json visits = Json::array();
  for (const Step& step : seen.log.steps) {
    if (step.entered <= seen.run.end && step.left >= seen.run.start)
      visits.push_back({moved(step.entered), moved(step.left), step.cpu});
  }
  Json clock{{"origin", origin}, {"resident_step", seen.figures.resident_step()}};
  clock["phases"] = {{"next", visits}, {"save", Json::array()}};
  Json job{{"stack", stack}, {"options", {{"copy", training.copy}, {"workers", 1}}}};
  job["expected"] = {{"verdict", training.verdict}, {"evidence", training.evidence}};
  job["clocks"][std::to_string(loop.pid())] = clock;
  return {{"seconds", whystall::to_seconds(window)},
          {"started", seen.run.start},
          {"ended", seen.run.end},
          {"planted", training.planted},
          {"jobs", Json::array({job})}};
}

const Json& job_in(const Observation& seen) {
  const Json& jobs = seen.report.at("jobs");
  if (jobs.size() != 1) throw Failed(fmt::format("whystall sees {} jobs, not 1", jobs.size()));
  return jobs.at(0);
}

std::string verdict_of(const Json& job) {
  const Json& verdict = job.at("verdict");
  std::string name = verdict.at("cause");
  if (!verdict.at("reason").is_null()) name += "/" + verdict.at("reason").get<std::string>();
  return name;
}

// `path` leads to a count of bytes among the CUDA calls of the job's rank.
double counted_bytes(const Json& job, const std::string& path) {
  return job.value(Json::json_pointer("/ranks/0/cuda/" + path + "/bytes"), 0.0);
}

bool is_counted_once(double share, Window window) {
  return share >= 1 - kMostSecondsUnprobed / window.seconds() && share <= kMostCounted;
}

// The figures of one row, and what is wrong with them.
class Comparison {
 public:
  Comparison(const Training& training, const Observation& seen)
      : training_(training), seen_(seen) {}

  void with_nvml() {
    const Figures& truth = seen_.figures;
    figures_.push_back("idle " + percent(truth.idle) + " by events");
    if (!seen_.busy) {
      problems_.emplace_back("NVML gives no activity");
      return;
    }
    const double idle = 1 - *seen_.busy;
    figures_.push_back(percent(idle) + " by NVML");
    // NVML may count copies as activity.
    if (idle > truth.idle + kTolerance || idle < truth.idle - truth.copying - kTolerance)
      problems_.emplace_back("NVML disagrees with the events");
  }

  void with_whystall(bool has_probes) {
    const Json& job = job_in(seen_);
    if (const std::size_t ranks = job.at("ranks").size(); ranks != 1)
      problems_.push_back(fmt::format("whystall sees {} ranks, not 1", ranks));
    compare_wait(job);
    if (has_probes || training_.copy != "pageable") {
      compare_loss(job);
      compare_verdict(job);
    }
    if (!has_probes) return;
    const double share = counted_bytes(job, "copies/to_device") / seen_.figures.bytes;
    if (!is_counted_once(share, seen_.window))
      problems_.push_back("the probes count " + percent(share) + " of the copied bytes");
  }

  void show(Bench& bench, const std::string& name) const {
    std::string text = fmt::format("{}", fmt::join(figures_, ", "));
    for (const std::string& problem : problems_) text += "; " + problem;
    bench.require(problems_.empty(), name, text);
  }

 private:
  // A busy GPU would hide a wrong wait from the loss.
  void compare_wait(const Json& job) {
    const Json& copying = job.at("hops").at("gpu_transfer");
    const double wait = job.at("stall_ratio").get<double>() -
                        (copying.is_null() ? 0 : copying.get<double>() / seen_.window.seconds());
    if (std::abs(wait - seen_.figures.waiting) > kTolerance) {
      problems_.push_back(fmt::format("the wait for batches is {} by the loop, not {}",
                                      percent(seen_.figures.waiting), percent(wait)));
    }
  }

  void compare_loss(const Json& job) {
    if (job.at("gpu_lost_seconds").is_null()) {
      problems_.emplace_back("whystall did not measure the GPU");
      return;
    }
    const double lost =
        job.at("gpu_lost_seconds").get<double>() / job.at("observed_seconds").get<double>();
    figures_.push_back(percent(lost) + " lost");
    if (std::abs(lost - seen_.figures.lost()) > kTolerance)
      problems_.push_back("the loss is " + percent(seen_.figures.lost()) + " by the events");
  }

  void compare_verdict(const Json& job) {
    const std::string verdict = verdict_of(job);
    figures_.push_back(verdict.substr(verdict.find('/') + 1));
    if (verdict != training_.verdict) {
      problems_.push_back("the verdict should be " + training_.verdict);
      return;
    }
    for (const std::string& word : training_.evidence) {
      if (job.at("verdict").at("evidence").dump().find(word) == std::string::npos)
        problems_.push_back("the evidence does not say " + word);
    }
  }

  const Training& training_;
  const Observation& seen_;
  std::vector<std::string> figures_;
  std::vector<std::string> problems_;
};

class Trainer {
 public:
  explicit Trainer(Bench& bench) : bench_(bench) {}

  // Says what has to be skipped for want of BPF.
  void ask_doctor() {
    try {
      const Json doctor = bench_.ask_whystall({"doctor"}, "doctor");
      const auto works = [&](std::string_view name, std::string_view row, std::string_view left) {
        for (const Json& collector : doctor.at("collectors")) {
          if (collector.at("name") != name) continue;
          if (collector.at("state") == "active") return true;
          const std::string why = collector.at("reason");
          bench_.row(Mark::skip, row, fmt::format("{}: {}", left, why));
        }
        return false;
      };
      has_bpf_ = works("sched", "BPF", "verdicts, lost GPU time, probes and recordings");
      has_probes_ = has_bpf_ && works("cuda", "probes", "counts of calls, and the loss to copies");
    } catch (const std::exception& why) {
      bench_.row(Mark::fail, "whystall", why.what());
    }
  }

  void through_driver() {
    for (const Training& training : kTrainings) {
      bench_.check("driver_" + training.mode,
                   [&] { judge(training, "driver", *bench_.start_driver_loop(training.mode)); });
    }
  }

  void with_torch(const std::vector<std::string>& pythons) {
    const bool is_wanted = std::ranges::any_of(kCheckNames, [&](std::string_view name) {
      return name.starts_with("torch_") && bench_.wants(std::string(name));
    });
    if (!is_wanted || !find_torch(pythons)) return;
    for (const Training& training : kTrainings) {
      bench_.check("torch_" + training.mode, [&] {
        const Observation seen = judge(training, "torch", *start_torch(training.mode));
        if (training.mode == "starved" && has_bpf_) judge_pinning(seen);
      });
    }
    bench_.check("torch_compile",
                 [&] { judge(kCompiled, "torch", *start_torch("compile", kCompilerPatience)); });
    bench_.check("torch_cufile", [&] { judge_cufile(); });
  }

 private:
  std::unique_ptr<Process> start_torch(const std::string& mode, Nanos patience = kTorchPatience) {
    return bench_.start({python_, bench_.plan().programs / "train_torch.py", mode}, "torch_" + mode,
                        patience);
  }

  bool find_torch(const std::vector<std::string>& pythons) {
    std::string reasons;
    for (const std::string& python : pythons) {
      python_ = python;
      try {
        const std::string version = LoopLog::of(*start_torch("identify")).facts.at("torch");
        bench_.row(Mark::seen, "PyTorch", fmt::format("{} under {}", version, python));
        return true;
      } catch (const std::runtime_error& why) {
        reasons += fmt::format("{}: {}; ", python, why.what());
      }
    }
    bench_.row(Mark::skip, "PyTorch",
               "its loops, pin_memory and cuFileRead: " + reasons + "name another with --python");
    return false;
  }

  Observation judge(const Training& training, const std::string& stack, const Process& loop) {
    const std::string name = stack + "_" + training.mode;
    const std::string stem = bench_.plan().results / (name + ".1");
    Observation seen =
        bench_.observe(loop, has_bpf_ ? std::optional<Path>(stem + ".wsr") : std::nullopt);
    Comparison comparison(training, seen);
    comparison.with_nvml();
    if (has_bpf_) {
      std::ofstream file(stem + ".json");
      file << truth_of(training, stack, loop, seen, bench_.plan().window).dump() << '\n'
           << std::flush;
      if (!file) throw Failed("cannot write " + stem + ".json");
      comparison.with_whystall(has_probes_);
    }
    comparison.show(bench_, name);
    return seen;
  }

  void judge_pinning(const Observation& seen) {
    const Json& job = job_in(seen);
    const double stall = job.at("stall_ratio");
    const int workers = job.at("ranks").at(0).at("workers");
    const bool is_pinned = seen.log.facts.at("pinned");
    bench_.require(
        is_pinned && workers == 1 && std::abs(stall - seen.figures.waiting) <= kTolerance,
        "pin_memory",
        fmt::format("batches are {}; whystall sees {} of 1 workers and a wait of {}, the loop {}",
                    is_pinned ? "pinned" : "not pinned", workers, percent(stall),
                    percent(seen.figures.waiting)));
  }

  void judge_cufile() {
    if (!has_probes_) throw Skipped("it needs the probes");
    const auto loop = start_torch("cufile");
    const Observation seen = bench_.observe(*loop, bench_.plan().scratch / "cufile.wsr");
    const double read = seen.figures.steps * seen.log.facts.at("file_bytes").get<double>();
    const double share = counted_bytes(job_in(seen), "file_reads") / read;
    bench_.require(is_counted_once(share, seen.window), "torch_cufile",
                   "the probes count " + percent(share) + " of the bytes of cuFileRead");
  }

  Bench& bench_;
  bool has_bpf_ = false;
  bool has_probes_ = false;
  std::string python_;
};

}  // namespace

void check_trainings(Bench& bench, const std::vector<std::string>& pythons) {
  Trainer trainer(bench);
  trainer.ask_doctor();
  trainer.through_driver();
  trainer.with_torch(pythons);
}

}  // namespace gpu_check
