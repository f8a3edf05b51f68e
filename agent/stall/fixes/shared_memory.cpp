#include "stall/fixes/shared_memory.h"

#include <fmt/format.h>

#include <cmath>

#include "base/maps.h"
#include "base/units.h"
#include "stall/fixes/requests.h"

namespace whystall {
namespace {

constexpr std::uint64_t kContainersDefault = 64 << 20;
// With less in use, the trainer may let go of each batch too soon for it to be seen.
constexpr std::uint64_t kLeastBatchSeen = 1 << 20;
// The one in the step, and the next.
constexpr std::size_t kBatchesAtTrainer = 2;

const SharedMemory* small_shared_memory(const RankContext& context) {
  const auto& table = context.period.node.shared_memory;
  for (const MountNamespace space : context.rank.placement.mount_namespaces) {
    if (const SharedMemory* memory = table ? find_in(*table, space) : nullptr) return memory;
  }
  return nullptr;
}

Fix larger_shared_memory(const RankContext& context, const SharedMemory& memory, double needed) {
  constexpr auto kGibibyte = static_cast<double>(SharedMemory::kAmple);
  const double gibibytes = std::ceil(std::max(needed / kGibibyte, 1.0));
  const auto size = static_cast<double>(memory.size);
  Fix fix{
      .setting = "shared_memory",
      .from = size,
      .to = gibibytes * kGibibyte,
      .text = fmt::format("raise /dev/shm from {} to {:.0f} GiB", format_bytes(size), gibibytes)};
  const JobIdentity& job = context.job.identity;
  if (scheduler_of(context.rank.placement.trainers_cgroups.memory, job) == Scheduler::kubernetes) {
    fix.request = {"emptyDir.sizeLimit", fmt::format("{:.0f}Gi", gibibytes)};
    fix.text +=
        ", by mounting there an emptyDir with medium: Memory and sizeLimit: " + fix.request->value;
  } else if (job.id.starts_with("container/")) {
    fix.request = {"--shm-size", fmt::format("{:.0f}g", gibibytes)};
    fix.text += ", with --shm-size=" + fix.request->value;
  }
  return fix;
}

bool are_workers_idle(const Hang& hang) {
  std::set<std::string_view> waits;
  for (const StuckThreads& threads : hang.threads) {
    if (threads.role == "worker") waits.insert(threads.waits_for);
  }
  return waits == std::set{kAwaitsWork};
}

}  // namespace

std::string shared_memory_condition(const RankContext& context, const Loader& loader,
                                    const Pipeline& present, const Pipeline& changed) {
  const SharedMemory* memory = small_shared_memory(context);
  const bool is_pytorchs = !loader.words.prefetch.empty() && !loader.has_threads;
  const std::size_t queued = changed.workers * changed.prefetch;
  if (!memory || !is_pytorchs || queued <= present.workers * present.prefetch) return {};
  // The queues of a loader that lags are empty, so what is in use is about one batch of each rank.
  const bool is_measured = present.workers > 0 && memory->used >= kLeastBatchSeen;
  const auto needed =
      static_cast<double>(is_measured ? *memory->used * (queued + kBatchesAtTrainer) : 0);
  if (is_measured ? needed <= static_cast<double>(memory->size) : memory->size > kContainersDefault)
    return {};
  return fmt::format("its batches {1} not fit unless you also {0}",
                     larger_shared_memory(context, *memory, needed).text,
                     is_measured ? "will" : "may");
}

void add_full_shared_memory(const RankContext& context, std::vector<Remedy>& remedies) {
  const SharedMemory* memory = small_shared_memory(context);
  if (!memory || !context.rank.hangs || !are_workers_idle(*context.rank.last_hang)) return;
  // Batches of up to half its size may have been refused, and a larger one leaves no trace.
  const bool is_full = 2 * memory->used.value_or(0) >= memory->size;
  if (!is_full && memory->size > kContainersDefault) return;
  Remedy remedy{larger_shared_memory(context, *memory, 4 * static_cast<double>(memory->size)),
                Reason::in_loader,
                is_full ? fmt::format("it is {} full, and a batch that does not fit is lost",
                                      format_percent(share(*memory->used, memory->size)))
                        : "that helps if the job's error output says that it has no space left"};
  remedies.insert(is_full ? remedies.begin() : remedies.end(), std::move(remedy));
}

}  // namespace whystall
