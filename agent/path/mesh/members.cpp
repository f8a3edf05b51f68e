#include "path/mesh/members.h"

#include <sys/stat.h>

#include <fmt/core.h>

#include "base/files.h"
#include "config/member_list.h"
#include "host/own_names.h"
#include "path/probe/sockets.h"

namespace whystall {
namespace {

bool is_own(const IpAddress& address, const std::vector<OwnAddress>& own) {
  return std::ranges::count(own, address, &OwnAddress::address) > 0;
}

std::string version_of_file(const std::string& path) {
  struct stat facts {};
  ::stat(path.c_str(), &facts);
  return fmt::format("{} {} {}.{}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec,
                     facts.st_mtim.tv_nsec);
}

}  // namespace

Result<MemberList> load_member_list(const MeshSettings& mesh) {
  const std::string& file = mesh.members_file;
  const std::string version = version_of_file(file);  // first, so that no later change is missed
  const auto text = file.empty() ? mesh.hosts : read_file(file, kLargestMemberFile);
  if (!text) return fail(ErrorKind::bad_input, text.error().what, "check mesh.peers_file");
  return parse_member_list(*text, file.empty() ? "mesh.hosts" : file)
      .map([&](std::vector<std::string>&& ring) {
        return MemberList{std::move(ring), version};
      });
}

Result<> MemberFinder::read_list() {
  const auto checked = std::exchange(mesh_.checked_list, nullptr);
  if (!checked && version_of_file(mesh_.members_file) == file_version_) return {};
  const auto list = checked ? *checked : load_member_list(mesh_);
  if (!list) return Failure(list.error());
  const std::vector<std::string>& ring = list->ring;
  const std::string name = mesh_.self.empty() ? own_host_name() : mesh_.self;
  const std::vector<OwnAddress> own =
      mesh_.self.empty() ? own_addresses() : std::vector<OwnAddress>();
  auto self = std::ranges::find(ring, name);
  if (self == ring.end()) {
    self = std::ranges::find_if(ring, [&](const std::string& host) {
      const auto address = IpAddress::parse(host);
      return address ? is_own(*address, own) || address == IpAddress::parse(name)
                     : short_host_name(host) == short_host_name(name);
    });
  }
  if (self == ring.end()) {
    return fail(ErrorKind::bad_input,
                fmt::format("this node, {}, is not in the list of peers", name),
                "add it, or give its name there as mesh.self");
  }
  file_version_ = list->version;
  listed_ = ring.size();
  self_ = *self;
  neighbours_ =
      ring_neighbours(ring, static_cast<std::size_t>(self - ring.begin()), mesh_.neighbours);
  return {};
}

// The address to probe from. Responders answer only the listed one, so our listed name is tried
// first. Many nodes resolve their own name to loopback, and then the route decides.
Result<IpAddress> MemberFinder::own_address(const IpAddress& neighbour) const {
  if (const auto literal = IpAddress::parse(self_)) return *literal;
  auto named = resolve_target({.host = self_, .family = neighbour.family});
  if (probes_.source.empty() && named && is_own(*named, own_addresses())) return named;
  return find_source(probes_, neighbour);
}

Result<MeshMembers> MemberFinder::find() {
  if (const auto read = read_list(); !read) return Failure(read.error());
  MeshMembers members{.listed = listed_};
  const auto literal = IpAddress::parse(self_);
  int family = literal ? literal->family : 0;
  for (const std::string& host : neighbours_) {
    const auto address = resolve_target({.host = host, .family = family, .source = probes_.source});
    if (!address) {
      members.unknown.push_back(host);
    } else if (std::ranges::count(members.neighbours, *address) == 0) {
      members.neighbours.push_back(*address);
      family = address->family;
    }
  }
  if (members.neighbours.empty()) {
    return fail(ErrorKind::bad_input,
                members.unknown.empty() ? "this node is alone in the list of peers"
                                        : "no peer's name resolves, such as " + members.unknown[0]);
  }
  return own_address(members.neighbours[0]).map([&](const IpAddress& self) {
    members.self = self;
    return members;
  });
}

}  // namespace whystall
