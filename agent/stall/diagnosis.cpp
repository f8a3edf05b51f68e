#include "stall/diagnosis.h"

#include <algorithm>

#include "stall/condense.h"
#include "stall/report/reporting.h"

namespace whystall {
namespace {

// Only the worst are kept, so that a long recording takes no more memory than a short one.
constexpr std::size_t kMostSpells = 64;

}  // namespace

Diagnosis::Diagnosis(DiagnosisPlan plan)
    : plan_(std::move(plan)),
      analyzer_(kContext, plan_.with_tracks),
      finder_(plan_.threshold, kAllTime.end) {}

void Diagnosis::add(const Period& digest) {
  analyzer_.skip_until(digest.span.end);
  append({digest});
}

Needs Diagnosis::needs() const { return needs_of(analyzer_, plan_.threshold); }

void Diagnosis::keep_worst(const std::vector<Spell>& more) {
  for (const Spell& spell : more) {
    spells_.push_back(spell);
    if (spells_.size() > kMostSpells)
      spells_.erase(std::ranges::min_element(spells_, {}, &Spell::lost_seconds));
  }
}

// What the node did before a job began, or after it ended, is no evidence on that job.
void Diagnosis::add_to_parts(const Period& tick) {
  for (const std::string& id : running_) {
    if (tick.jobs.contains(id)) continue;
    // A window can hold very many jobs that have ended, and the healthy need no evidence.
    if (!window_.jobs.at(id).whole().is_stalled(plan_.threshold)) {
      parts_.erase(id);
      continue;
    }
    if (!parts_.contains(id)) parts_[id].append_node(window_);
    condense(parts_[id]);
  }
  running_.clear();
  for (const auto& [id, job] : tick.jobs) {
    running_.insert(id);
    const bool is_late = window_.seconds > 0 && !window_.jobs.contains(id);
    if (is_late || parts_.contains(id)) parts_[id].append_node(tick);
  }
}

void Diagnosis::append(const std::vector<Period>& ticks) {
  for (const Period& tick : ticks) {
    const bool is_covered = tick.span.within(plan_.focus).length() > 0;
    plan_.on_tick(tick, is_covered);
    if (!is_covered) continue;
    add_to_parts(tick);
    window_.append(tick);
    keep_worst(finder_.add(tick));
  }
}

Report Diagnosis::finish() {
  append(analyzer_.finish());
  keep_worst(finder_.finish());
  Report report = make_report(window_, plan_.threshold, parts_);
  for (JobReport& job : report.jobs) {
    std::ranges::copy_if(spells_, std::back_inserter(job.spells),
                         [&](const Spell& spell) { return spell.job == job.identity.id; });
  }
  return report;
}

}  // namespace whystall
