// gpu-check: holds whystall, and what it assumes of the driver, against a real GPU.
#include <getopt.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <csignal>

#include <fmt/format.h>

#include "base/files.h"
#include "base/program/process.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "checks.h"

namespace gpu_check {
namespace {

namespace fs = std::filesystem;
using whystall::ErrorKind;
using whystall::fail;
using whystall::Failure;
using whystall::Result;

constexpr std::string_view kUsage = R"(Usage: gpu-check [OPTIONS]
Trains on one idle GPU for a few minutes, and holds whystall against CUDA's events.
Without root it checks only the driver and NVML.

  --gpu N          The GPU, as nvidia-smi numbers it (default: the first that CUDA sees)
  --python FILE    The Python that has PyTorch (default: python3, then python)
  --out DIR        A new folder for the table and the recordings (default: gpu-check-TIME)
  --duration TIME  How long to watch each loop, from 3s to 60s (default: 8s)
  --only NAME      Run only this check; it can be repeated, and * matches any text
)";

constexpr int kInterrupted = 128 + SIGINT;
// An MPS server that has no clients holds less.
constexpr std::uint64_t kLeastMemoryInUse = 100 << 20;
constexpr double kLeastBusyInUse = 0.1;

struct Choices {
  Plan plan;
  std::optional<unsigned> gpu;
  std::vector<std::string> pythons{"python3", "python"};
  bool wants_help = false;
};

Failure bad_option(std::string what) {
  return fail(ErrorKind::bad_input, std::move(what), "see gpu-check --help");
}

Result<> take_option(int letter, const std::string& value, Choices& choices) {
  if (letter == 'g') {
    choices.gpu = whystall::parse_number<unsigned>(value);
    if (!choices.gpu) return bad_option("--gpu takes a number, and not '" + value + "'");
  } else if (letter == 'p') {
    // Loops run in another folder. A virtual environment's link must not be followed.
    const bool is_path = value.find('/') != std::string::npos;
    if (is_path && ::access(value.c_str(), X_OK) != 0)
      return bad_option("--python: there is no program " + value);
    choices.pythons = {is_path ? fs::absolute(value).string() : value};
  } else if (letter == 'o') {
    choices.plan.results = value;
  } else if (letter == 'd') {
    const auto window = whystall::parse_duration(value, 3 * kSecond, 60 * kSecond);
    if (!window) return bad_option("--duration: " + window.error().what);
    choices.plan.window = *window;
  } else {
    const auto fits = [&](std::string_view name) { return whystall::matches_glob(name, value); };
    if (std::ranges::none_of(kCheckNames, fits)) return bad_option("no check is named " + value);
    choices.plan.only.push_back(value);
  }
  return {};
}

Result<Choices> choices_in(int count, char** arguments) {
  constexpr std::array<option, 7> kOptions{{{"gpu", required_argument, nullptr, 'g'},
                                            {"python", required_argument, nullptr, 'p'},
                                            {"out", required_argument, nullptr, 'o'},
                                            {"duration", required_argument, nullptr, 'd'},
                                            {"only", required_argument, nullptr, 'n'},
                                            {"help", no_argument, nullptr, 'h'}}};
  Choices choices;
  choices.plan.results = whystall::format_utc(whystall::unix_now(), "gpu-check-%Y%m%d-%H%M%S");
  for (int letter = 0;
       (letter = ::getopt_long(count, arguments, ":h", kOptions.data(), nullptr)) >= 0;) {
    const std::string word = arguments[optind - 1];
    if (letter == '?') return bad_option("there is no option " + word);
    if (letter == ':' || (optarg && *optarg == 0)) return bad_option("an option lacks its value");
    if (letter == 'h') {
      choices.wants_help = true;
    } else if (auto taken = take_option(letter, optarg, choices); !taken) {
      return Failure(taken.error());
    }
  }
  if (optind < count) return bad_option(fmt::format("'{}' is no option", arguments[optind]));
  return choices;
}

// Our two folders. The scratch folder goes at the end, and so does the other if it stayed empty.
class Folders {
 public:
  Folders() = default;
  Folders(const Folders&) = delete;
  Folders& operator=(const Folders&) = delete;

  Result<> make(Plan& plan) {
    if (::mkdir(plan.results.c_str(), 0755) != 0) {
      const auto error = whystall::fail_errno("make the folder " + plan.results.string(), errno);
      return fail(ErrorKind::bad_input, error.value().what, "name a new one with --out");
    }
    results_ = plan.results = fs::absolute(plan.results);
    const char* temporary = std::getenv("TMPDIR");
    std::string name = fs::absolute(temporary && *temporary ? temporary : "/tmp") / "gpu-XXXXXX";
    if (!::mkdtemp(name.data())) return whystall::fail_errno("make " + name, errno, "set TMPDIR");
    scratch_ = plan.scratch = name;
    return {};
  }

  ~Folders() {
    std::error_code ignored;
    if (!scratch_.empty()) fs::remove_all(scratch_, ignored);
    if (!results_.empty() && ::rmdir(results_.c_str()) != 0) hand_back();
  }

 private:
  // Recordings are for their owner alone, who should be the one that ran sudo.
  void hand_back() const {
    const auto id_in = [](const char* variable) {
      const char* text = std::getenv(variable);
      return whystall::parse_number<uid_t>(text ? text : "");
    };
    const auto user = id_in("SUDO_UID"), group = id_in("SUDO_GID");
    if (!user || !group) return;
    for (const auto& entry : whystall::list_directory(results_))
      std::ignore = ::lchown((results_ / entry.name).c_str(), *user, *group);
    std::ignore = ::lchown(results_.c_str(), *user, *group);
  }

  Path scratch_;
  Path results_;
};

// Before any thread starts.
void set_environment(const Choices& choices) {
  for (const char* folder : {"TMPDIR", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR",
                             "TRITON_CACHE_DIR", "TRITON_HOME", "XDG_CACHE_HOME"})
    ::setenv(folder, choices.plan.scratch.c_str(), 1);
  ::setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
  ::setenv("TORCHINDUCTOR_COMPILE_THREADS", "4", 1);  // more than one, so that its server starts
  ::unsetenv("CUDA_LAUNCH_BLOCKING");
  if (!choices.gpu) return;
  ::setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // as NVML numbers them
  ::setenv("CUDA_VISIBLE_DEVICES", std::to_string(*choices.gpu).c_str(), 1);
}

Result<> check_idle(Bench& bench) {
  const double start = unix_seconds();
  bench.wait(2 * kSecond);
  const auto in_use = [&](const std::string& how) {
    return fail(ErrorKind::unsupported, whystall::gpu_name(bench.gpu()) + " is in use: " + how,
                "wait until it is free, or choose another with --gpu");
  };
  for (const auto& [pid, memory] : bench.counters().processes) {
    if (memory >= kLeastMemoryInUse) {
      return in_use(fmt::format("process {} holds {}", pid,
                                whystall::format_bytes(static_cast<double>(memory))));
    }
  }
  const double busy = bench.busy_in({start, unix_seconds()}).value_or(0);
  if (busy >= kLeastBusyInUse) return in_use("it is " + percent(busy) + " busy");
  return {};
}

// Returns the facts of `driver-loop identify`.
Result<Json> take_gpu(Bench& bench) {
  if (auto started = bench.await_nvml(); !started) return Failure(started.error());
  Json driver;
  try {
    driver = LoopLog::of(*bench.start_driver_loop("identify")).facts;
  } catch (const Failed& why) {
    return fail(ErrorKind::unsupported, std::string("CUDA does not start: ") + why.what(),
                "see nvidia-smi, --gpu and CUDA_VISIBLE_DEVICES");
  }
  return bench.choose_gpu(driver.at("uuid")).and_then([&] { return check_idle(bench); }).map([&] {
    return driver;
  });
}

Result<int> run_checks(Bench& bench, const Choices& choices) {
  const auto driver = take_gpu(bench);
  if (!driver) return Failure(driver.error());
  utsname system{};
  ::uname(&system);
  bench.say(fmt::format("whystall {} on {}, {}, with a driver for CUDA {} and Linux {}",
                        whystall::kVersion, whystall::gpu_name(bench.gpu()), bench.counters().model,
                        driver->at("cuda").get<std::string>(), &system.release[0]));
  check_assumptions(bench, *driver);
  check_trainings(bench, choices.pythons);
  bench.say(
      "Not checked: several GPUs and NCCL, MIG, MPS, RDMA and network cards, switches, parallel "
      "filesystems, schedulers, other libraries, CRIU and Grafana.");
  bench.say(fmt::format("{} passed, {} failed, {} skipped; the results are in {}",
                        bench.count(Mark::pass), bench.count(Mark::fail), bench.count(Mark::skip),
                        choices.plan.results.string()));
  return bench.count(Mark::fail) == 0 ? 0 : 1;
}

Result<int> run(int count, char** arguments) {
  auto choices = choices_in(count, arguments);
  if (!choices) return Failure(choices.error());
  if (choices->wants_help) {
    fmt::print("{}\nThe checks: {}\n", kUsage, fmt::join(kCheckNames, " "));
    return 0;
  }
  auto signals = whystall::Signals::hear({SIGINT, SIGTERM, SIGHUP, SIGQUIT});
  if (!signals) return Failure(signals.error());
  whystall::block_signal(SIGPIPE);
  choices->plan.programs = fs::canonical("/proc/self/exe").parent_path();
  Folders folders;
  if (auto made = folders.make(choices->plan); !made) return Failure(made.error());
  set_environment(*choices);
  try {
    Bench bench(choices->plan, std::move(*signals));
    return run_checks(bench, *choices);
  } catch (const Interrupted&) {
    std::fputs("gpu-check: interrupted\n", stderr);
    return kInterrupted;
  }
}

}  // namespace
}  // namespace gpu_check

int main(int count, char** arguments) {
  whystall::run_and_exit("gpu-check", [&] { return gpu_check::run(count, arguments); });
}
