#include "stall/series/fix_turns.h"

#include "base/maps.h"

namespace whystall {
namespace {

// A new stall's first ticks are too few to predict from. The pauses then double.
constexpr Nanos kFirstPauseOfFixes = 4 * kSecond;
constexpr Nanos kLongestPauseOfFixes = 128 * kSecond;

}  // namespace

std::map<std::string, Fixes> FixTurns::due(const std::map<std::string, Verdict>& verdicts,
                                           Nanos now) {
  const auto before = std::exchange(troubles_, {});
  for (const auto& [job, verdict] : verdicts) {
    if (!verdict.is_trouble()) continue;
    const Trouble* known = find_in(before, job);
    const Reason reason = verdict.causes.at(0).reason;
    // Two reasons that take turns as the verdict do not put the job's turn off.
    troubles_[job] = known && known->reason == reason
                         ? *known
                         : Trouble{reason, now + kFirstPauseOfFixes, kFirstPauseOfFixes};
    if (known) troubles_[job].due = std::min(troubles_[job].due, known->due);
  }
  const auto first =
      std::ranges::min_element(troubles_, {}, [](const auto& entry) { return entry.second.due; });
  if (first == troubles_.end() || first->second.due > now) return {};
  Trouble& trouble = first->second;
  trouble.pause = std::min(2 * trouble.pause, kLongestPauseOfFixes);
  trouble.due = now + trouble.pause;
  return {{first->first, Fixes::planned}};
}

}  // namespace whystall
