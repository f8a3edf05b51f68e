#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// Advice on a way of copying is given if this share of the bytes goes that way.
constexpr double kMostBytes = 0.5;

// The share of the time that earns a note: as much as a stall needs by default.
constexpr double kIdleWorthMentioning = 0.1;

// These are faults. The ordinary power cap is left out, since any well used GPU reaches it.
constexpr std::array<std::string_view, 4> kHarmfulThrottles{"hardware_slowdown", "software_thermal",
                                                            "hardware_thermal", "power_brake"};

std::string describe_link(PcieLink link) {
  return fmt::format("PCIe {}.0 x{}", link.generation, link.width);
}

void explain_link(const GpuCounters& gpu, Cause& cause) {
  if (const std::uint64_t replays = gpu.pcie_errors.rise_of(kPcieReplays); replays > 0)
    cause.evidence.push_back("its PCIe link sent " + format_count(replays, "packet") + " again");
  const double rate = gpu.link.bytes_per_second();
  if (rate <= 0) return;
  if (rate >= gpu.best_link.bytes_per_second()) {
    cause.evidence.push_back(
        fmt::format("its link, {}, can carry {}/s", describe_link(gpu.link), format_bytes(rate)));
    return;
  }
  cause.evidence.push_back(
      fmt::format("its link is degraded: {} where it could be {}, so {}/s at most",
                  describe_link(gpu.link), describe_link(gpu.best_link), format_bytes(rate)));
  cause.advice.push_back(fmt::format(
      "restore the PCIe link of {}: reseat the card or its riser, and check the slot's settings",
      cause.subject));
}

class GpuExplainer : public ExplainerBase {
 public:
  using ExplainerBase::ExplainerBase;

  void slow_copy() {
    const RankGpu& use = context_.rank.gpu;
    const Calls& copies = use.calls.to_device();
    if (!use.gpus.empty()) cause_.subject = gpu_name(*use.gpus.begin());
    const double observed = context_.rank.ledger.observed;
    cause_.evidence.push_back(fmt::format(
        "{} waits {} of the time for copies from the host: {}/s, in {:.0f} copies a second",
        cause_.subject.empty() ? "the trainer" : cause_.subject,
        format_percent(share(cause_.seconds, observed)),
        format_bytes(ratio(copies.bytes, observed)), ratio(copies.count, observed)));
    if (const auto* gpu = use.gpus.empty()
                              ? nullptr
                              : find_in(context_.period.node.gpu.devices, *use.gpus.begin()))
      explain_link(*gpu, cause_);

    const auto is_most = [&](std::uint64_t bytes) {
      return share(bytes, copies.bytes) >= kMostBytes;
    };
    const bool is_pageable = is_most(use.calls.staged_bytes);
    if (is_pageable) {
      cause_.evidence.emplace_back("the asynchronous calls block, so the memory is pageable");
      cause_.advice.emplace_back(
          "copy from pinned memory: pin_memory=True in the DataLoader, and non_blocking=True in "
          ".to()");
    } else if (is_most(use.calls.awaited_bytes)) {
      cause_.evidence.emplace_back("the thread waits for each copy as soon as it has asked for it");
      cause_.advice.emplace_back(
          "pass non_blocking=True to .to(), with pin_memory=True in the DataLoader");
    }
    cause_.advice.push_back(fmt::format(
        "{}send fewer bytes, as by converting from uint8 on the GPU",
        is_most(use.calls.serial_bytes)
            ? "copy the next batch on a stream of its own, beside this one's kernels, or "
            : ""));
  }
};

}  // namespace

void explain_gpu(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::gpu>(blame.reason, GpuExplainer(context, blame, cause));
}

std::vector<std::string> notes_on_gpus(const RankContext& context) {
  const RankGpu& use = context.rank.gpu;
  std::vector<std::string> notes;
  const double hidden = context.rank.stalled() + context.rank.checkpointing() - context.rank.lost();
  if (const double part = share(hidden, context.rank.ledger.observed);
      part >= kIdleWorthMentioning) {
    notes.push_back(fmt::format(
        "for {} of the time the trainer waits while its GPU works through queued kernels, which "
        "loses nothing",
        format_percent(part)));
  }
  if (const double part = share(use.idle - use.lost, use.measured); part >= kIdleWorthMentioning) {
    notes.push_back(fmt::format(
        "the GPU is idle {} of the time for another reason than waiting for data, such as the "
        "trainer's own code{}",
        format_percent(part), use.has_copy_times() ? "" : " or copies, which are not measured"));
  }
  for (const GpuIndex index : use.gpus) {
    const GpuCounters* gpu = find_in(context.period.node.gpu.devices, index);
    for (const std::string_view reason : kHarmfulThrottles) {
      const auto held = static_cast<Nanos>(gpu ? gpu->throttled.rise_of(reason) : 0);
      if (const double part = share(to_seconds(held), context.period.seconds);
          part >= kIdleWorthMentioning) {
        notes.push_back(fmt::format("{} has its clock held down {} of the time ({})",
                                    gpu_name(index), format_percent(part), reason));
      }
    }
  }
  return notes;
}

}  // namespace whystall
