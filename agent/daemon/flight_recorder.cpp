#include "daemon/flight_recorder.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "feed/observation.h"
#include "store/incidents.h"

namespace whystall {
namespace {

struct IncidentMetrics : MetricSet {
  Metric incidents{
      this, "whystall_incidents_total", counter, "outcome",
      "Stalls and findings that were saved, that failed to be, or that the rate limit skipped."};
  Metric history_seconds{this, "whystall_history_seconds", gauge, "",
                         "How far back the history in memory reaches."};
  Metric history_frame_seconds{this, "whystall_history_frame_seconds", gauge, "",
                               "How far back it has every tick. Before that it has digests."};
  Metric history_bytes{this, "whystall_history_bytes", gauge, "", "The size of that history."};
};

constexpr IncidentMetrics kIncidentMetrics;

// A stall that goes on is saved after this long, without waiting for its end.
constexpr Nanos kLongestIncident = 20 * kSecond;
// A disk that hangs must not hold up the agent's end for long.
constexpr Nanos kPatienceAtExit = 3 * kSecond;
// Bounds the queue while the disk hangs.
constexpr std::size_t kMostPending = 64;
constexpr Nanos kComplaintsApart = 600 * kSecond;

}  // namespace

FlightRecorder::FlightRecorder(const Settings& settings, const History& history)
    : settings_(settings.recorder),
      header_(header_for(settings)),
      history_(history),
      finder_(settings.threshold, kLongestIncident),
      quota_(settings.recorder) {}

void FlightRecorder::reconfigure(const Settings& settings) {
  settings_ = settings.recorder;
  header_ = header_for(settings);
  finder_.set_threshold(settings.threshold);
  quota_.set_limits(settings.recorder);
}

void FlightRecorder::consider(const Spell& spell, Span focus) {
  for (const Spell& lost :
       saves_.with([](Saves& saves) { return std::exchange(saves.given_up, {}); }))
    quota_.allow_repeat(lost);
  if (pending_.size() >= kMostPending) {
    ++skipped_;
    return;
  }
  const auto answer = quota_.admit(spell, spell.span.end);
  if (answer == IncidentQuota::Answer::granted) return pending_.push_back({spell, focus});
  ++skipped_;
  if (answer == IncidentQuota::Answer::repeat || settings_.incidents_per_hour == 0) return;
  refused_.insert(spell.job);
  if (spell.span.end < complain_after_) return;
  complain_after_ = spell.span.end + kComplaintsApart;
  spdlog::warn(
      "an incident of {} was not saved, since its share of recorder.incidents_per_hour is used up",
      spell.is_stall() ? printable(spell.job) : "the node");
}

void FlightRecorder::add(const Period& settled) {
  for (const Spell& spell : finder_.add(settled)) consider(spell, spell.span);
}

void FlightRecorder::add(const Finding& finding, Span window, const Period& tick) {
  consider({.span = tick.span,
            .unix_start = tick.unix_end - tick.span.length(),
            .cause = finding.kind,
            .subject = finding.subject,
            .text = finding.text},
           window);
}

void FlightRecorder::save(std::vector<Pending> batch) {
  std::vector<std::vector<SharedBlock>> frames;
  frames.reserve(batch.size());
  for (const Pending& one : batch) {
    const Nanos start = std::min(one.spell.span.start - settings_.before, one.focus.start);
    frames.push_back(history_.since(one.focus.start, one.focus.start - start));
  }
  saver_ = Detached([batch = std::move(batch), frames = std::move(frames), settings = settings_,
                     header = header_, saves = saves_]() mutable {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      // If the history has dropped the incident's first frames since the draft was saved, keep
      // that.
      if (*batch[i].is_on_disk &&
          (!frames[i].front()->is_frame() || frames[i].front()->time > batch[i].focus.start))
        continue;
      header.spell = batch[i].spell;
      header.focus = batch[i].focus;
      const auto path = save_incident(settings.state_directory, settings.disk, header, frames[i]);
      if (!path) {
        spdlog::warn("an incident was not saved: {}; {}", printable(path.error().what),
                     path.error().remedy);
      }
      if (*batch[i].is_on_disk) continue;
      *batch[i].is_on_disk = path.has_value();
      if (path) spdlog::info("saved an incident: {}", printable(*path));
      saves.with([&](Saves& counts) {
        counts.saved += path ? 1U : 0U;
        if (path || !batch[i].is_complete) return;
        ++counts.failed;
        counts.given_up.push_back(batch[i].spell);
      });
    }
  });
}

void FlightRecorder::save_due(Nanos now) {
  if (pending_.empty() || saver_.is_running()) return;
  std::vector<Pending> batch;
  for (Pending& one : pending_) {
    one.is_complete = now >= one.spell.span.end + settings_.after;
    if (!one.is_drafted || one.is_complete) batch.push_back(one);
    one.is_drafted = true;
  }
  std::erase_if(pending_, [](const Pending& one) { return one.is_complete; });
  if (!batch.empty()) save(std::move(batch));
}

void FlightRecorder::finish() {
  for (const Spell& spell : finder_.finish()) consider(spell, spell.span);
  const Nanos deadline = monotonic_now() + kPatienceAtExit;
  while (saver_.await(deadline) && !pending_.empty()) save_due(kAllTime.end);
}

const MetricSet& FlightRecorder::metrics() { return kIncidentMetrics; }

void FlightRecorder::fill_series(SeriesStore& store) const {
  const Saves saves = saves_.with([](const Saves& counts) { return counts; });
  store.at(kIncidentMetrics.incidents, {"saved"}).value = static_cast<double>(saves.saved);
  store.at(kIncidentMetrics.incidents, {"failed"}).value = static_cast<double>(saves.failed);
  store.at(kIncidentMetrics.incidents, {"skipped"}).value = static_cast<double>(skipped_);
  store.at(kIncidentMetrics.history_seconds, {}).value = to_seconds(history_.length());
  store.at(kIncidentMetrics.history_frame_seconds, {}).value =
      to_seconds(history_.length_of_frames());
  store.at(kIncidentMetrics.history_bytes, {}).value = static_cast<double>(history_.bytes());
}

}  // namespace whystall
