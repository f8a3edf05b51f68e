#include "store/messages.h"

#include <tuple>

#include "store/patch.h"

namespace whystall {
namespace {

using Messages = std::tuple<RecordingHeader, PeerTrace, Request, Error, SummaryRequest, JobSummary>;
static_assert(patch::required_values<Messages>() == 113,
              "format 1 is closed: leave the number in FIELDS alone, and make the field optional");

// The memory that one message may make its reader use, since a file or a client can send anything.
constexpr std::size_t kRoomForMessage = std::size_t{8} << 20;

constexpr BlockKind kind_of(const RecordingHeader&) { return BlockKind::header; }
constexpr BlockKind kind_of(const PeerTrace&) { return BlockKind::trace; }
constexpr BlockKind kind_of(const Request&) { return BlockKind::request; }
constexpr BlockKind kind_of(const Error&) { return BlockKind::error; }
constexpr BlockKind kind_of(const SummaryRequest&) { return BlockKind::summary_request; }
constexpr BlockKind kind_of(const JobSummary&) { return BlockKind::summary; }
constexpr BlockKind kind_of(const IncidentRequest&) { return BlockKind::incident_request; }
constexpr BlockKind kind_of(const Incident&) { return BlockKind::incident; }

template <typename Message>
Block pack_message(const Message& message) {
  patch::Writer writer;
  writer.put_whole(message);
  return Block::pack(kind_of(message), writer.bytes);
}

bool makes_sense(const RecordingHeader& header) {
  const auto is_span = [](Span span) { return is_time(span.start) && is_time(span.end); };
  const Spell spell = header.spell.value_or(Spell());
  return header.threshold > 0 && header.threshold <= 1 && is_span(header.focus) &&
         is_span(spell.span);
}

bool makes_sense(const PeerTrace& trace) {
  const double start = trace.path.unix_start_seconds;
  return start >= 0 && start < to_seconds(std::numeric_limits<Nanos>::max());
}

bool makes_sense(const Request& request) { return is_time(request.last); }
bool makes_sense(const Error& error) { return !error.what.empty(); }
bool makes_sense(const SummaryRequest& /*request*/) { return true; }
bool makes_sense(const IncidentRequest& /*request*/) { return true; }
bool makes_sense(const Incident& incident) {
  return makes_sense(RecordingHeader{.spell = incident.spell});
}
bool makes_sense(const JobSummary& summary) {
  return summary.is_healthy || summary.totals.observed > 0;
}

}  // namespace

Block pack(const RecordingHeader& header) { return pack_message(header); }
Block pack(const PeerTrace& trace) { return pack_message(trace); }
Block pack(const Request& request) { return pack_message(request); }
Block pack(const Error& error) { return pack_message(error); }
Block pack(const SummaryRequest& request) { return pack_message(request); }
Block pack(const JobSummary& summary) { return pack_message(summary); }
Block pack(const IncidentRequest& request) { return pack_message(request); }
Block pack(const Incident& incident) { return pack_message(incident); }

template <typename Message>
Result<Message> unpack(const Block& block) {
  if (block.kind != kind_of(Message())) return damaged("a block is out of place");
  const auto content = block.content();
  if (!content) return Failure(content.error());
  patch::Reader reader(*content);
  reader.room = kRoomForMessage;
  auto message = reader.whole<Message>();
  if (!reader.is_sound() || !makes_sense(message)) return damaged("a block makes no sense");
  return message;
}

template Result<RecordingHeader> unpack(const Block&);
template Result<PeerTrace> unpack(const Block&);
template Result<Request> unpack(const Block&);
template Result<Error> unpack(const Block&);
template Result<SummaryRequest> unpack(const Block&);
template Result<JobSummary> unpack(const Block&);
template Result<IncidentRequest> unpack(const Block&);
template Result<Incident> unpack(const Block&);

}  // namespace whystall
