#include "feed/replay.h"

#include "base/maps.h"
#include "frame/job_names.h"
#include "stall/diagnosis.h"
#include "stall/filter/job_filter.h"

namespace whystall {

Failure none_selected_in(const std::string& source) {
  return fail(ErrorKind::bad_input, "the selection matches no job in " + source,
              "leave out --pid, --job and --cgroup to see which jobs there are");
}

Result<std::vector<std::string>> exact_names_in(Recording& recording, Span part,
                                                const std::vector<std::string>& names) {
  if (std::ranges::none_of(names, is_loose)) return names;
  NameChoice choice(names);
  recording.seek(part.start);
  auto digest = recording.next_digest();
  for (; digest && *digest && (*digest)->span.start < part.end; digest = recording.next_digest()) {
    for (const auto& [id, job] : (*digest)->jobs) {
      for (const auto& [pid, rank] : job.ranks)
        choice.consider(job.identity, {.pod = rank.placement.pod.value_or("")});
    }
  }
  std::map<Pid, ProcessFacts> unseen;
  auto frame = recording.next();
  for (; frame && *frame && (*frame)->time <= part.end; frame = recording.next()) {
    for (auto& [pid, facts] : (*frame)->processes) unseen[pid] = std::move(facts);
    if ((*frame)->time < part.start) continue;
    for (const ThreadSample& thread : (*frame)->threads) {
      const ProcessFacts* facts =
          thread.tid == thread.pid && !thread.is_outsider() ? find_in(unseen, thread.pid) : nullptr;
      if (const auto job = facts ? identify_job(*facts) : std::nullopt)
        choice.consider(*job, part_of(*facts));
    }
    unseen.clear();
  }
  recording.seek(0);  // the replay meets any damage again, and tells of it
  return choice.exact_names();
}

Result<> replay(Recording& recording, const Selection& selection, std::optional<Span> part,
                const ObservationHooks& hooks) {
  RecordingHeader header = recording.header();
  if (part) {
    header.focus = *part;
    header.spell.reset();
    recording.seek(part->start - kContext);
  }
  if (!selection.empty()) header.spell.reset();  // it may be another job's
  if (auto begun = hooks.on_header(header); !begun) return begun;
  JobFilter filter(selection);
  while (true) {
    auto digest = recording.next_digest();
    if (!digest) return Failure(digest.error());
    if (!*digest) break;
    filter.apply(**digest);
    hooks.on_digest(**digest);
  }
  while (true) {
    auto frame = recording.next();
    if (!frame) return Failure(frame.error());
    if (!*frame) break;
    const Nanos time = (*frame)->time;
    filter.apply(**frame);
    hooks.on_frame(std::move(**frame));
    if (!hooks.on_progress(time - recording.span().start) || (part && time > part->end + kContext))
      break;
  }
  return filter.has_matched() ? Result<>() : none_selected_in(recording.name());
}

}  // namespace whystall
