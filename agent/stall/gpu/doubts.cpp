#include "stall/gpu/doubts.h"

#include "base/numbers.h"

namespace whystall {

bool may_only_await_gpu(const RankPeriod& rank, double threshold) {
  const RankGpu& use = rank.gpu;
  const Ledger& ledger = rank.ledger;
  const double in_calls = to_seconds(use.calls.copying + use.calls.syncing);
  if (rank.hangs || (!use.has_context && use.gpus.empty() && in_calls <= 0)) return false;
  double spinning =
      std::min(ledger.ran_for_input + total_in_state(ledger.overhead, State::cpu), ledger.ran);
  if (in_calls > 0) spinning = std::min(spinning, in_calls);
  const double unmeasured = 1 - share(use.measured, ledger.observed);
  return rank.lost() - spinning * unmeasured < threshold * ledger.observed;
}

bool may_be_other_idle_time(const RankPeriod& rank, double threshold) {
  const RankGpu& use = rank.gpu;
  if (rank.hangs || use.measured <= 0 || use.idle - use.lost < threshold * use.measured)
    return false;
  const double busy = use.measured - use.idle;
  const double surely_lost = use.copying + std::max(use.lost - use.copying - busy, 0.0);
  return surely_lost < threshold * use.measured;
}

void note_gpu_doubts(const RankPeriod& rank, double threshold, std::vector<std::string>& notes) {
  if (may_only_await_gpu(rank, threshold)) {
    notes.emplace_back(
        "this may be no loss: the trainer may only be waiting there for its GPU, as in .item(), "
        "and the GPU's activity is not known");
  }
  if (may_be_other_idle_time(rank, threshold)) {
    notes.emplace_back(
        "the GPU time lost is an upper bound, since NVML cannot say in which moments the GPU "
        "was idle");
  }
}

}  // namespace whystall
