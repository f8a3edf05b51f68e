#include "stall/report/spells.h"

#include "stall/filter/owners_view.h"
#include "stall/report/reporting.h"

namespace whystall {
namespace {

// One good tick does not end a spell, but two do.
constexpr Nanos kLongestLull = 1500 * kMillisecond;

// Smaller losses, as at the turn of an epoch, are too common to tell one by one.
constexpr double kLeastLossSeconds = 1;

// A tick is a surge if one reason takes this much more of its time than in the run so far. The run
// needs a few ticks before its average means anything.
constexpr double kSurge = 0.25;
constexpr double kSecondsToKnowTheUsual = 5;

// A surge that lasts this long becomes the usual, so that a further one can be seen.
constexpr Nanos kNewNormalAfter = 20 * kSecond;

// Ranks that are not in lockstep can take turns to stall for days, with none over the threshold
// overall. Such ticks are dropped after this long, or they would fill memory and water down a real
// stall.
constexpr Nanos kLongestUntold = 60 * kSecond;

bool names_others(const Cause& cause, const Period& period, const JobPeriod& job,
                  double threshold) {
  if (cause.reason == Reason::cpu_contention || cause.reason == Reason::noisy_neighbour)
    return true;
  if (!job.hidden) return false;
  JobPeriod concealed = job;
  Belongings own;
  conceal_hidden(concealed, own);
  const Verdict told = judge_job(period, concealed, threshold, Fixes::left_out);
  return told.causes.empty() || told.causes[0].subject != cause.subject ||
         told.causes[0].evidence.at(0) != cause.evidence.at(0);
}

}  // namespace

bool SpellFinder::Run::is_outdone_by(const RankPeriod& tick) const {
  return observed >= kSecondsToKnowTheUsual &&
         std::ranges::any_of(tick.lost_by_reason(), [&](const auto& entry) {
           return ratio(entry.second, tick.ledger.observed) -
                      ratio(value_in(lost, entry.first), observed) >=
                  kSurge;
         });
}

void SpellFinder::tell(Run& run, std::vector<Spell>& told) const {
  if (run.is_told) return;
  const Period& period = run.stalled;
  const JobPeriod& job = period.jobs.begin()->second;
  const double lost = job.whole().lost();
  if (lost < kLeastLossSeconds) return;
  const Verdict verdict = judge_job(period, job, threshold_, Fixes::left_out);
  if (!verdict.is_trouble()) return;  // no one rank lost enough
  const Cause& cause = verdict.causes.at(0);
  told.push_back({.span = period.span,
                  .unix_start = period.unix_end - period.span.length(),
                  .job = job.identity.id,
                  .lost_seconds = lost,
                  .cause = std::string(verdict.cause()),
                  .reason = std::string(verdict.reason().value_or("")),
                  .subject = cause.subject,
                  .text = cause.evidence.at(0),
                  .user = job.user,
                  .realm = job.owner().realm,
                  .names_others = names_others(cause, period, job, threshold_)});
  run.stalled = {};
  run.is_told = true;
}

void SpellFinder::extend(std::optional<Run>& run, const Period& tick, const JobPeriod& job,
                         std::vector<Spell>& told) const {
  if (!run) run = Run{tick.span};
  run->span.end = tick.span.end;
  run->observed += job.whole().ledger.observed;
  add_all(run->lost, job.whole().lost_by_reason());
  if (run->is_told) return;
  if (run->stalled.span.length() > std::max(patience_, kLongestUntold)) run->stalled = {};
  run->stalled.append_node(tick);
  run->stalled.jobs[job.identity.id].append(job);
  if (run->span.length() >= patience_) tell(*run, told);
}

void SpellFinder::tell_hang(const Period& tick, const JobPeriod& job, std::vector<Spell>& told) {
  const Hang& hang = *job.whole().last_hang;
  // Its first ticks passed for a stall.
  if (Runs* runs = find_in(runs_, job.identity.id)) {
    if (runs->usual->span.start < hang.span.start - kLongestLull) tell(*runs->usual, told);
    runs_.erase(job.identity.id);
  }
  const Cause cause = judge_job(tick, job, threshold_, Fixes::left_out).causes.at(0);
  told.push_back({.span = hang.span,
                  .unix_start = hang.unix_start,
                  .job = job.identity.id,
                  .lost_seconds = to_seconds(hang.span.length()),
                  .cause = std::string(cause_name::hang),
                  .reason = std::string(info(hang.reason).name),
                  .subject = hang.subject,
                  .text = cause.evidence.at(0),
                  .user = job.user,
                  .realm = job.owner().realm,
                  .names_others = hang.others.has_value()});
}

std::vector<Spell> SpellFinder::add(const Period& tick) {
  std::vector<Spell> told;
  const std::set<std::string> hung_before = std::exchange(hung_, {});
  std::erase_if(paces_, [&](const auto& entry) { return !tick.jobs.contains(entry.first); });
  for (const auto& [id, job] : tick.jobs) {
    if (auto slower = paces_[id].add(tick, job, threshold_)) told.push_back(std::move(*slower));
    const RankPeriod& worst = job.whole();
    if (worst.hangs) {
      hung_.insert(id);
      if (!hung_before.contains(id)) tell_hang(tick, job, told);
      continue;
    }
    if (!worst.is_stalled(threshold_)) continue;
    auto& [usual, surge] = runs_[id];
    extend(usual && usual->is_outdone_by(worst) ? surge : usual, tick, job, told);
    usual->span.end = tick.span.end;
    if (surge && surge->span.length() >= kNewNormalAfter) {
      tell(*usual, told);
      usual = std::exchange(surge, std::nullopt);
    }
  }
  for (auto& [id, runs] : runs_) {
    for (std::optional<Run>* run : {&runs.usual, &runs.surge}) {
      if (!*run || tick.span.end - (*run)->span.end <= kLongestLull) continue;
      tell(**run, told);
      run->reset();
    }
  }
  std::erase_if(runs_, [](const auto& entry) { return !entry.second.usual; });
  return told;
}

std::vector<Spell> SpellFinder::finish() {
  std::vector<Spell> told;
  for (auto& [id, runs] : std::exchange(runs_, {})) {
    tell(*runs.usual, told);
    if (runs.surge) tell(*runs.surge, told);
  }
  return told;
}

}  // namespace whystall
