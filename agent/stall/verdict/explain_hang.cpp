#include <fmt/format.h>

#include "base/units.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// "ranks 0 and 2", "2 workers"
std::string name_of(const StuckThreads& threads, bool has_ranks) {
  constexpr std::size_t kMostListed = 4;
  if (has_ranks && !threads.ranks.empty()) {
    std::vector<std::string> numbers;
    numbers.reserve(threads.ranks.size());
    for (const std::uint32_t rank : threads.ranks) numbers.push_back(std::to_string(rank));
    return fmt::format("{} {}{}", numbers.size() > 1 ? "ranks" : "rank",
                       format_list(numbers, kMostListed),
                       threads.is_odd ? " (unlike the others)" : "");
  }
  if (!threads.ranks.empty()) return "the trainer";
  if (threads.pids.size() > 1)
    return fmt::format("each of {} {}s", threads.pids.size(), threads.role);
  return fmt::format("a {} (PID {})", threads.role, *threads.pids.begin());
}

}  // namespace

void explain_hang(const RankContext& context, const Blame& /*blame*/, Cause& cause) {
  const Hang& hang = *context.rank.last_hang;
  cause.subject = hang.subject;
  cause.evidence = {
      fmt::format("no progress for {}{}, since {} UTC{}{}", hang.is_lower_bound ? "at least " : "",
                  format_seconds(to_seconds(hang.span.length())), format_utc(hang.unix_start, "%T"),
                  hang.is_lower_bound ? " or earlier" : "",
                  hang.usual_step ? "; a step took " + format_seconds(*hang.usual_step) : "")};
  for (const StuckThreads& threads : hang.threads) {
    cause.evidence.push_back(
        fmt::format("{} {}{}{}", name_of(threads, hang.ranks.size() > 1),
                    threads.ranks.size() > 1 ? "wait" : "waits",
                    threads.waits_for.empty() ? "" : " for " + threads.waits_for,
                    threads.stack.empty() ? "" : ", at " + describe(ends_of(threads.stack))));
  }
  cause.advice = {hang.advice};
  if (context.rank.hangs) {
    if (hang.is_sure) return;
    cause.evidence.emplace_back(
        hang.reason == Reason::in_collective
            ? "it may yet go on, if a rank whose work cannot be seen from here is busy alone"
            : "it may be a long pause, which will end by itself");
    return;
  }
  cause.evidence[0] = "it has gone on again, after " + cause.evidence[0];
  cause.advice = {"find what it waited for, and give that wait a time-out"};
}

}  // namespace whystall
