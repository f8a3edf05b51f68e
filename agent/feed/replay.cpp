#include "feed/replay.h"

#include "stall/diagnosis.h"
#include "stall/filter/job_filter.h"

namespace whystall {

Failure none_selected_in(const std::string& source) {
  return fail(ErrorKind::bad_input, "the selection matches no job in " + source,
              "leave out --pid, --job and --cgroup to see which jobs there are");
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
