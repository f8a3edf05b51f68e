#include <fmt/core.h>

#include "base/maps.h"
#include "base/units.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

class TrainerExplainer : public ExplainerBase {
 public:
  using ExplainerBase::ExplainerBase;

  void blocking_call() {
    const TimeByState& overhead = context_.rank.ledger.overhead;
    const auto in_state = [&](State state) { return total_in_state(overhead, state); };
    const std::string time = share_of_time();
    cause_.advice = {
        "log less often, or hand it to a thread through a queue that drops what it cannot send"};
    if (blame_.filesystem != 0 || blame_.disk != 0) {
      const bool writes =
          in_state(State::write) >= in_state(State::read) + in_state(State::metadata);
      say("between its steps, the trainer waits {} of its time for {} on {}", time,
          writes ? "small writes and syncs" : "files",
          describe_source(context_, blame_.disk, blame_.filesystem));
      cause_.advice = {writes ? "log less often, without a flush or fsync for each line, or to a "
                                "local disk"
                              : "touch those files less often, or move them to a local disk"};
    } else if (!blame_.subject.empty()) {
      say("between its steps, the trainer waits {} of its time for {}", time, blame_.subject);
    } else if (2 * in_state(State::cpu) > cause_.seconds) {
      say("the trainer spends {} of its time on logging, or on other code that it waits for", time);
    } else {
      say("between its steps, the trainer waits {} of its time for a thread, a pipe or a program",
          time);
    }
  }

  void gil() {
    say("the trainer waits {} of its time for Python's global lock", share_of_time());
    say("it is mostly held by {}", blame_.subject);
    cause_.advice = {
        "move that thread's work to a process of its own, or have it done less often; for "
        "async_save, pass async_checkpointer_type=AsyncCheckpointerType.PROCESS"};
  }

  void garbage_collection() {
    say("the trainer spends {} of its time in Python's garbage collector", share_of_time());
    cause_.advice = {
        "call gc.freeze() once the model and the data are set up, or gc.disable() and collect on "
        "all ranks together every few hundred steps"};
  }

 private:
  std::string share_of_time() const {
    return format_percent(share(cause_.seconds, context_.rank.ledger.observed));
  }
};

}  // namespace

void explain_trainer(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::trainer>(blame.reason, TrainerExplainer(context, blame, cause));
}

}  // namespace whystall
