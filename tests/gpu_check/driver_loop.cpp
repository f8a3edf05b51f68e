// `driver-loop MODE`: a training loop that needs nothing but the driver. A forked worker makes its
// batches, and its one kernel runs for a set time. loop.h says what it prints.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <string_view>
#include <vector>

#include "driver.h"

namespace gpu_check {
namespace {

constexpr const char* kSpin = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 nanoseconds)
{
    .reg .u64 %end, %now;
    .reg .pred %early;
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}
)";

constexpr double kStepSeconds = 0.05;
constexpr std::size_t kBatchBytes = 1 << 20;
constexpr std::size_t kChunkBytes = 64 << 20;
constexpr int kPrefetch = 2;
constexpr int kStepsBetweenPauses = 26;
constexpr useconds_t kPauseMicroseconds = 1'100'000;

struct Mode {
  std::string_view name;
  double batch_seconds = 0.001;  // of the worker's CPU time
  bool reads_loss = false;
  bool is_pageable = false;
  bool copies_much = false;  // for as long as a kernel runs
  bool has_kernel = true;
  bool pauses = false;
};

constexpr std::array kModes{
    Mode{.name = "healthy"},
    Mode{.name = "starved", .batch_seconds = 2 * kStepSeconds},
    Mode{.name = "pageable", .reads_loss = true, .is_pageable = true, .copies_much = true},
    Mode{.name = "sync", .reads_loss = true},
    Mode{.name = "copies", .copies_much = true, .has_kernel = false},
    Mode{.name = "pauses", .reads_loss = true, .pauses = true},
};

double seconds_on(clockid_t clock = CLOCK_REALTIME) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// A byte one way asks for a batch, and a byte back is that batch.
class Loader {
 public:
  explicit Loader(double batch_seconds) {
    if (::pipe(requests_.data()) != 0 || ::pipe(batches_.data()) != 0)
      throw std::runtime_error("cannot make a pipe");
    const pid_t worker = ::fork();
    if (worker < 0) throw std::runtime_error("cannot fork the worker");
    ::close(worker == 0 ? requests_[1] : batches_[1]);
    if (worker == 0) work(batch_seconds);
    for (int i = 0; i < kPrefetch; ++i) ask();
  }

  void next() const {
    if (char batch = 0; ::read(batches_[0], &batch, 1) != 1)
      throw std::runtime_error("the worker has ended");
    ask();
  }

 private:
  void ask() const {
    if (::write(requests_[1], "", 1) != 1) throw std::runtime_error("the worker has ended");
  }

  [[noreturn]] void work(double batch_seconds) const {
    for (char request = 0; ::read(requests_[0], &request, 1) == 1;) {
      for (const double end = seconds_on() + batch_seconds; seconds_on() < end;) {
      }
      if (::write(batches_[1], "", 1) != 1) break;
    }
    ::_exit(0);
  }

  std::array<int, 2> requests_{};
  std::array<int, 2> batches_{};
};

// All of its work goes on the default stream.
class Gpu {
 public:
  explicit Gpu(const Driver& driver) : driver_(driver), pageable_(kChunkBytes, 'x') {
    int device = 0;
    Handle context = nullptr, module = nullptr;
    driver.init(0);
    driver.device(&device, 0);
    driver.retain_context(&context, device);
    driver.set_context(context);
    driver.load_module(&module, kSpin);
    driver.function(&spin_, module, "spin");
    driver.allocate(&memory_, kChunkBytes);
    driver.allocate_pinned(&pinned_, kChunkBytes);
  }

  void sync() const { driver_.sync(nullptr); }

  void copy(std::size_t bytes, bool is_pageable) const {
    driver_.to_device(memory_, is_pageable ? pageable_.data() : pinned_, bytes, nullptr);
  }

  void launch() const {
    auto nanoseconds = static_cast<std::uint64_t>(kStepSeconds * 1e9);
    void* argument = &nanoseconds;
    driver_.launch(spin_, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr);
  }

  void read_loss() const {
    float loss = 0;
    driver_.to_host(&loss, memory_, sizeof(loss), nullptr);
    sync();
  }

  // The least of a few tries.
  double chunk_seconds(bool is_pageable, bool until_done) const {
    std::array<double, 5> tries{};
    for (double& took : tries) {
      const double start = seconds_on();
      copy(kChunkBytes, is_pageable);
      if (until_done) sync();
      took = seconds_on() - start;
      sync();
    }
    return std::ranges::min(tries);
  }

  double cpu_share_of_sync() const {
    launch();
    const double start = seconds_on(), used = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    sync();
    return (seconds_on(CLOCK_THREAD_CPUTIME_ID) - used) / (seconds_on() - start);
  }

 private:
  const Driver& driver_;
  std::vector<char> pageable_;
  void* pinned_ = nullptr;
  DeviceAddress memory_ = 0;
  Handle spin_ = nullptr;
};

struct TimedStep {
  double entered = 0, left = 0, cpu = 0;
  Handle began = nullptr, copied = nullptr, ended = nullptr;
};

void print_step(const Driver& driver, const TimedStep& before, const TimedStep& step,
                std::size_t bytes) {
  const auto between = [&](Handle first, Handle second) {
    float milliseconds = 0;
    driver.milliseconds_between(&milliseconds, first, second);
    return milliseconds / 1e3;
  };
  driver.await(step.ended);
  std::printf(R"({"entered":%.6f,"left":%.6f,"cpu":%.6f,"period":%.6f,"copy":%.6f,"kernels":%.6f,)"
              R"("bytes":%zu})"
              "\n",
              step.entered, step.left, step.cpu, between(before.ended, step.ended),
              between(step.began, step.copied), between(step.copied, step.ended), bytes);
}

[[noreturn]] void train(const Driver& driver, const Mode& mode) {
  const Loader loader(mode.batch_seconds);  // before CUDA starts, which a fork does not survive
  const Gpu gpu(driver);
  std::array<TimedStep, 3> steps;
  for (TimedStep& step : steps) {
    for (Handle* event : {&step.began, &step.copied, &step.ended}) driver.create_event(event, 0);
  }
  const double chunks = kStepSeconds / gpu.chunk_seconds(mode.is_pageable, true);
  const auto bytes =
      mode.copies_much ? static_cast<std::size_t>(chunks * kChunkBytes) : kBatchBytes;
  std::printf(R"({"ready":true,"chunk_bytes":%zu,"pinned_call":%.6f,"pageable_call":%.6f,)"
              R"("cpu_share_of_sync":%.3f})"
              "\n",
              kChunkBytes, gpu.chunk_seconds(false, false), gpu.chunk_seconds(true, false),
              gpu.cpu_share_of_sync());

  for (std::size_t number = 0;; ++number) {
    const auto earlier = [&](std::size_t by) -> TimedStep& {
      return steps[(number - by) % steps.size()];
    };
    TimedStep& step = earlier(0);
    step.entered = seconds_on();
    const double used = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    if (mode.pauses && number % kStepsBetweenPauses == kStepsBetweenPauses - 1)
      ::usleep(kPauseMicroseconds);
    loader.next();
    step.cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID) - used;
    step.left = seconds_on();

    driver.record(step.began, nullptr);
    for (std::size_t sent = 0; sent < bytes; sent += kChunkBytes) {
      gpu.copy(std::min(kChunkBytes, bytes - sent), mode.is_pageable);
      if (mode.is_pageable) gpu.sync();  // as .to() does without non_blocking
    }
    driver.record(step.copied, nullptr);
    if (mode.has_kernel) gpu.launch();
    driver.record(step.ended, nullptr);
    if (mode.reads_loss) gpu.read_loss();
    // This waits for the last step, so the loop runs just one ahead of its GPU.
    if (number >= 2) print_step(driver, earlier(2), earlier(1), bytes);
  }
}

// It makes no context, so it may look at a GPU that is in use.
void identify(const Driver& driver) {
  int device = 0, version = 0;
  std::array<unsigned char, 16> uuid{};
  driver.init(0);
  driver.version(&version);
  driver.device(&device, 0);
  driver.uuid(uuid.data(), device);
  if (const void* copy = Driver::handed_out("cuMemcpyHtoDAsync", version))
    std::puts(copy == driver.to_device.address() ? R"({"hands_out_exports":true})"
                                                 : R"({"hands_out_exports":false})");
  std::printf(R"({"ready":true,"cuda":"%d.%d","uuid":"GPU-)", version / 1000, version % 1000 / 10);
  for (std::size_t i = 0; i < uuid.size(); ++i)
    std::printf("%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
  std::puts("\"}");
}

void run(std::string_view name) {
  if (name == "ptx") {
    std::fputs(kSpin, stdout);
    return;
  }
  const Driver driver;
  if (name == "identify") return identify(driver);
  if (name == "hold") {
    const Gpu gpu(driver);
    std::puts(R"({"ready":true})");
    ::pause();
    return;
  }
  const auto* mode = std::ranges::find(kModes, name, &Mode::name);
  if (mode == kModes.end()) throw std::runtime_error("there is no such mode; gpu-check runs this");
  train(driver, *mode);
}

}  // namespace
}  // namespace gpu_check

int main(int count, char** arguments) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    gpu_check::run(count == 2 ? arguments[1] : "");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
