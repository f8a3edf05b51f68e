#include "store/digests.h"

#include "base/maps.h"
#include "stall/condense.h"
#include "stall/verdict/code.h"
#include "store/patch.h"

namespace whystall {

// Analysis shares stacks and hangs by pointer, so they are stored beside their rank.
struct StoredCode {
  TimePart part = TimePart::input;
  State state = State::other;
  CallId call = 0;
  double seconds = 0;
};
FIELDS(StoredCode, 4, Stored<&T::part>, Stored<&T::state>, Stored<&T::call>, Stored<&T::seconds>)

struct StoredRank {
  RankPeriod rank;
  std::vector<StoredCode> code;
  std::optional<Hang> hang;
};
FIELDS(StoredRank, 3, Stored<&T::rank>, Stored<&T::code>, Stored<&T::hang>)

struct StoredJob {
  JobPeriod job;
  std::map<Pid, StoredRank> ranks;
  std::optional<StoredRank> together;
};
FIELDS(StoredJob, 3, Stored<&T::job>, Stored<&T::ranks>, Stored<&T::together>)

struct StoredDigest {
  Period period;
  std::vector<StoredJob> jobs;
  Stacks stacks;  // its functions and calls
};
FIELDS(StoredDigest, 3, Stored<&T::period>, Stored<&T::jobs>, Stored<&T::stacks>)

static_assert(patch::required_values<StoredDigest>() == 747,
              "format 2 is closed: leave the number in FIELDS alone, and make the field optional");

namespace {

// The memory that one digest may make its reader use.
constexpr std::size_t kRoomForDigest = std::size_t{64} << 20;

// Of a stack, a digest keeps the two frames that a report names: see ends_of().
CallId add_ends(const CodeFrame& innermost, StackBuilder& builder) {
  const auto add = [&](CallId caller, const CodeFrame& frame) {
    return builder.add(Call{caller, builder.add(frame.known->function), frame.line});
  };
  const CodeFrame* own = &innermost;
  while (own && !own->known->function.is_users()) own = own->caller.get();
  return add(own && own != &innermost ? add(0, *own) : 0, innermost);
}

StoredRank to_stored(RankPeriod rank, StackBuilder& builder) {
  constexpr std::size_t kMostStacksOfAPart = 48;
  StoredRank stored;
  for (const auto& [part, profile] : rank.ledger.code) {
    std::map<std::pair<CallId, State>, double> by_ends;
    for (const CodeProfile::Entry& entry : profile.largest_first()) {
      if (by_ends.size() == kMostStacksOfAPart) break;
      by_ends[{add_ends(*entry.top, builder), entry.state}] += entry.seconds;
    }
    for (const auto& [key, seconds] : by_ends)
      stored.code.push_back({part, key.second, key.first, seconds});
  }
  if (rank.last_hang) stored.hang = *rank.last_hang;
  stored.rank = std::move(rank);
  return stored;
}

// What the rules take for granted of a rank that the analysis has made.
bool is_sound(const RankPeriod& rank) {
  const auto is_a_hang = [](const auto& entry) { return is_hang(entry.first.reason); };
  const auto has_no_process = [](const StuckThreads& threads) { return threads.pids.empty(); };
  const Hang* hang = rank.last_hang.get();
  const bool needs_hang = rank.hangs || std::ranges::any_of(rank.losses, is_a_hang);
  const auto& steps = rank.ledger.steps;
  return rank.ledger.observed >= kRoundingError && (!rank.hangs || !rank.losses.empty()) &&
         (hang ? !hang->threads.empty() && std::ranges::none_of(hang->threads, has_no_process) &&
                     is_time(hang->span.start) && is_time(hang->span.end)
               : !needs_hang) &&
         (!steps || steps->count == 0 || !steps->latest.empty());
}

std::vector<SharedMeaning> stacks_by_call(Stacks stacks) {
  stacks.samples.resize(stacks.calls.size() + 1);
  for (CallId call = 0; call < stacks.samples.size(); ++call) stacks.samples[call] = {.call = call};
  return PhaseReader().read(stacks);
}

std::optional<Period> from_stored(StoredDigest stored) {
  Period period = std::move(stored.period);
  if (!stored.stacks.is_sound() || !is_time(period.span.start) || !is_time(period.span.end))
    return std::nullopt;
  const std::vector<SharedMeaning> stacks = stacks_by_call(std::move(stored.stacks));
  bool are_sound = true;
  const auto restore = [&](StoredRank& one) {
    for (const StoredCode& code : one.code) {
      are_sound &= code.call < stacks.size();
      if (are_sound)
        one.rank.ledger.code[code.part].add(stacks[code.call]->top, code.state, code.seconds);
    }
    if (one.hang) one.rank.last_hang = std::make_shared<Hang>(std::move(*one.hang));
    are_sound &= is_sound(one.rank);
    return std::move(one.rank);
  };
  for (StoredJob& one : stored.jobs) {
    are_sound &= !one.ranks.empty();
    JobPeriod& job = period.jobs[one.job.identity.id] = one.job;
    for (auto& [pid, rank] : one.ranks) job.ranks[pid] = restore(rank);
    if (one.together) job.together = restore(*one.together);
  }
  return are_sound ? std::optional(std::move(period)) : std::nullopt;
}

}  // namespace

Block pack_digest(Period period) {
  condense(period);
  StoredDigest stored;
  StackBuilder builder(stored.stacks);
  for (auto& [id, job] : period.jobs) {
    StoredJob& one = stored.jobs.emplace_back();
    for (auto& [pid, rank] : job.ranks) one.ranks[pid] = to_stored(std::move(rank), builder);
    if (job.together) one.together = to_stored(std::move(*job.together), builder);
    one.job = std::move(job);
  }
  stored.period = std::move(period);
  patch::Writer writer;
  writer.has_only_amounts = true;
  writer.put_whole(stored);
  return Block::pack(BlockKind::digest, writer.bytes, stored.period.span.end);
}

Result<Period> unpack_digest(const Block& block) {
  const auto content = block.content();
  if (!content) return Failure(content.error());
  patch::Reader reader(*content);
  reader.room = kRoomForDigest;
  reader.has_only_amounts = true;
  auto stored = reader.whole<StoredDigest>();
  auto period = reader.is_sound() ? from_stored(std::move(stored)) : std::nullopt;
  if (!period || period->span.end != block.time) return damaged("a digest makes no sense");
  return std::move(*period);
}

Result<std::optional<Period>> DigestJoiner::add(const Block& block) {
  return unpack_digest(block).map([&](Period&& part) -> std::optional<Period> {
    for (const auto& [id, job] : part.jobs) jobs_[id].append(job);
    if (part.seconds == 0) return std::nullopt;
    part.jobs = std::exchange(jobs_, {});
    return std::move(part);
  });
}

}  // namespace whystall
