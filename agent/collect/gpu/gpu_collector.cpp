#include "collect/gpu/gpu_collector.h"

namespace whystall {
namespace {

// The driver may be loaded after the agent has started.
constexpr Nanos kReopenAfter = 30 * kSecond;
// The start waits for NVML so that the first frame has the GPUs, but not for a driver that hangs.
constexpr Nanos kOpeningPatience = 2 * kSecond;
constexpr Nanos kFirstAnswerPatience = 300 * kMillisecond;

}  // namespace

StartedCollector start_gpu(CollectorSetup& /*setup*/) { return std::make_unique<GpuCollector>(); }

GpuCollector::GpuCollector() {
  opener_.emplace([opened = opened_] {
    Result<Nvml> nvml = Nvml::open();
    opened.with([&](auto& outcome) { outcome = std::move(nvml); });
    return kReopenAfter;
  });
  opener_->await_first_pass(monotonic_now() + kOpeningPatience);
  watch_if_opened();
  const Nanos deadline = monotonic_now() + kFirstAnswerPatience;
  for (const GpuWatch& gpu : gpus_) gpu.await_first_pass(deadline);
}

void GpuCollector::watch_if_opened() {
  const auto outcome = opened_.with([](const auto& latest) { return latest; });
  if (!opener_ || !outcome || !*outcome) return;
  opener_.reset();
  const Nvml& nvml = **outcome;
  for (GpuIndex gpu = 0; gpu < nvml.gpu_count(); ++gpu) gpus_.emplace_back(nvml, gpu);
}

Result<> GpuCollector::check_nvml() const {
  if (!gpus_.empty()) return {};
  const auto outcome = opened_.with([](const auto& latest) { return latest; });
  if (outcome && !*outcome) return Failure(outcome->error());
  return fail(ErrorKind::failed, "NVML has not finished starting",
              "see whether nvidia-smi hangs too, and look in the kernel log (dmesg)");
}

Result<> GpuCollector::collect(Frame& frame) {
  watch_if_opened();
  for (GpuIndex gpu = 0; gpu < gpus_.size(); ++gpu)
    frame.node.gpu.devices[gpu] = gpus_[gpu].read(frame.time, frame.gpu_activity[gpu]);
  return {};
}

}  // namespace whystall
