#include "daemon/plan.h"

#include "daemon/control/socket.h"
#include "path/mesh/members.h"

namespace whystall {
namespace {

Result<> check_mesh(const MeshSettings& mesh) {
  if (!mesh.members_file.empty() && !mesh.hosts.empty())
    return fail(ErrorKind::bad_input, "the mesh has both a file of peers and a list of hosts",
                "give one");
  if (mesh.responder && !mesh.is_on())
    return fail(ErrorKind::bad_input,
                "the responder answers only listed peers, and there is no list",
                "give mesh.peers_file or mesh.hosts");
  if (mesh.neighbours % 2 != 0)
    return fail(ErrorKind::bad_input, "mesh.peers is odd",
                "make it even, so that peers probe each other");
  return {};
}

}  // namespace

Result<AgentPlan> plan_agent(Settings settings, Occasion occasion, const ReadStep& step) {
  MeshSettings& mesh = settings.mesh;
  const auto read_members = [&] {
    // A file may well be written only after the agent has started.
    if (!mesh.is_on() || (mesh.hosts.empty() && occasion == Occasion::start)) return Result<>();
    step.begin(mesh.members_file);
    return load_member_list(mesh).map([&](MemberList&& list) {
      mesh.checked_list = std::make_shared<const MemberList>(std::move(list));
    });
  };
  const auto look_up_group = [&] {
    step.begin("the lookup of group '" + settings.control.group + "'");
    return group_named(settings.control.group).map([&](std::optional<gid_t> number) {
      if (number) settings.control.group = std::to_string(*number);
    });
  };
  return check_mesh(mesh)
      .and_then(read_members)
      .and_then(look_up_group)
      .and_then([&] { return plan_publishing("whystall", settings.web, settings.otlp, step); })
      .map([&](PublisherPlan&& publishing) {
        return AgentPlan{std::move(settings), std::move(publishing)};
      });
}

}  // namespace whystall
