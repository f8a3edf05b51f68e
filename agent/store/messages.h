// The blocks that are not frames.
#pragma once

#include "base/fields.h"
#include "frame/selection.h"
#include "path/model/peer_trace.h"
#include "stall/model/job_summary.h"
#include "store/block.h"
#include "store/recording_header.h"

namespace whystall {

// What a command asks of the agent.
struct Request {
  Pid own_pid = 0;  // lets the agent check that both are in one PID namespace
  Selection selection;
  Nanos last = 0;  // how much history to send; 0 asks for live frames until the command hangs up
  bool may_probe = true;
  bool may_trace_cuda = true;
  std::optional<std::string> own_job;  // that the command runs in: an owner's usual selection
};
FIELDS(Request, 5, Stored<&T::own_pid>, Stored<&T::selection>, Stored<&T::last>,
       Stored<&T::may_probe>, Stored<&T::may_trace_cuda>, Stored<&T::own_job>)

// The answer is a summary for each job, and then an end.
struct SummaryRequest {
  std::string job;  // empty for all
};
FIELDS(SummaryRequest, 1, Stored<&T::job>)

// The answer is the blocks of that file or, if it is empty, each Incident and then an end.
struct IncidentRequest {
  std::string file;
};
FIELDS(IncidentRequest, 1, Stored<&T::file>)

Block pack(const RecordingHeader& header);
Block pack(const PeerTrace& trace);
Block pack(const Request& request);
Block pack(const Error& error);
Block pack(const SummaryRequest& request);
Block pack(const JobSummary& summary);
Block pack(const IncidentRequest& request);
Block pack(const Incident& incident);

// Defined for each type that pack() takes.
template <typename Message>
Result<Message> unpack(const Block& block);

}  // namespace whystall
