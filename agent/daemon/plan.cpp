#include "daemon/plan.h"

#include "daemon/control/socket.h"
#include "path/mesh/members.h"

namespace whystall {
namespace {

Result<> check_member_list(const MeshSettings& mesh) {
  return load_member_list(mesh).map([](const auto& /*list*/) {});
}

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
  return mesh.hosts.empty() ? Result<>() : check_member_list(mesh);
}

// Before the agent has started there is no sampling to hold up, and a slow name service at boot is
// no reason to fail.
template <typename Read>
std::invoke_result_t<Read> read_on(Occasion occasion, const std::string& what, Read read) {
  return occasion == Occasion::reload ? use_briefly(what, std::move(read)) : read();
}

}  // namespace

Result<AgentPlan> plan_agent(Settings settings, Occasion occasion) {
  const auto check_list_file = [&, mesh = settings.mesh] {
    // The file may well be written only after the agent has started.
    if (mesh.members_file.empty() || occasion == Occasion::start) return Result<>();
    return read_on(occasion, mesh.members_file, [mesh] { return check_member_list(mesh); });
  };
  const auto look_up_group = [&, name = settings.control.group] {
    return read_on(occasion, "the lookup of group '" + name + "'",
                   [name] { return group_named(name); })
        .map([&](std::optional<gid_t> number) {
          if (number) settings.control.group = std::to_string(*number);
        });
  };
  const auto read_publishing = [&] {
    return read_on(occasion, "a file named under web or otlp",
                   [web = settings.web, otlp = settings.otlp] {
                     return plan_publishing("whystall", web, otlp);
                   });
  };
  return check_mesh(settings.mesh)
      .and_then(check_list_file)
      .and_then(look_up_group)
      .and_then(read_publishing)
      .map([&](PublisherPlan&& publishing) {
        return AgentPlan{std::move(settings), std::move(publishing)};
      });
}

}  // namespace whystall
