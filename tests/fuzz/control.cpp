// The messages of the control socket, as they come in on a connection. The frames that the agent
// answers with are those of a recording.
#include <sys/socket.h>

#include "base/text.h"
#include "daemon/control/connection.h"
#include "frame/matching.h"
#include "fuzz/open_blocks.h"
#include "stall/view/incident_list.h"
#include "stall/view/summary.h"

namespace whystall::fuzz {
namespace {

template <typename Message, typename Use>
bool take_as(const Block& block, Use use) {
  const auto message = unpack<Message>(block);
  if (!message) return false;
  const Block again = pack(*message);
  const auto read_back = unpack<Message>(again);
  require(read_back && pack(*read_back).bytes == again.bytes, "what was read can be sent again");
  use(*message);
  return true;
}

bool take_message(const Block& block) {
  const auto match = [](const Request& request) {
    const ProcessFacts facts{.cgroups = {"/slurm/job_1", "/slurm/job_1", "/", "/user.slice"}};
    is_selected(request.selection, 1, &facts);
  };
  const auto show = [](const JobSummary& summary) {
    require_plain(summary_text(summary, {}) + summary_json(summary));
  };
  return take_as<Request>(block, match) || take_as<JobSummary>(block, show) ||
         take_as<SummaryRequest>(block, [](const SummaryRequest&) {}) ||
         take_as<IncidentRequest>(block, [](const IncidentRequest&) {}) ||
         take_as<Incident>(block,
                           [](const Incident& one) {
                             require_plain(incidents_text({one}, {}) + incidents_json({one}));
                           }) ||
         take_as<RecordingHeader>(block, [](const RecordingHeader&) {}) ||
         take_as<Error>(block, [](const Error& error) { require_plain(printable(error.what)); });
}

bool run_control(std::string_view input) {
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there are sockets");
  const Descriptor client(ends[0]);
  Connection connection(Descriptor{ends[1]}, 0);
  const std::string stream = stream_from(input);
  // It arrives in two pieces, and the length decides where the first ends.
  const std::size_t cut = std::min(input.size() % 64, stream.size());
  int requests = 0;
  bool is_taken = false;
  for (const std::string& piece : {stream.substr(0, cut), stream.substr(cut)}) {
    ::send(client.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    const auto block = connection.receive();
    if (!block) return false;
    if (!*block) continue;
    require(++requests == 1, "a connection has one request");
    is_taken = take_message(**block);
  }
  return is_taken;
}

std::vector<std::string> control_seeds() {
  const Request request{7,
                        {{1, 4120},
                         {"4711", "process/9", "1_6.0", "space/pod"},
                         {"/sys/fs/cgroup/cpu/slurm", "a/b"}}};
  JobSummary summary;
  summary.identity = {"slurm/1", "1", {"space", "pod", "container"}};
  summary.totals.observed = 10;
  summary.totals.lost = 5;
  summary.is_healthy = false;
  summary.time.emplace();
  summary.causes.emplace_back().evidence = {"a fact"};
  std::vector seeds{signature() + pack(request).bytes};
  for (const Block& block :
       {pack(request), pack(Request{.last = kSecond}), pack(SummaryRequest{"slurm/1"}),
        pack(summary), pack(IncidentRequest{"a.wsr"}),
        pack(Incident{"a.wsr", 1, {.job = "slurm/1"}}), pack(RecordingHeader{.host = "node1"}),
        pack(Error{ErrorKind::failed, "what", "remedy"})}) {
    seeds.push_back(opened(block));
  }
  return seeds;
}

}  // namespace

const Harness kControl{"control", run_control, control_seeds};

}  // namespace whystall::fuzz
