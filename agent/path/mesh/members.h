#pragma once

#include "base/address.h"
#include "config/settings.h"

namespace whystall {

// This node's place in the mesh.
struct MeshMembers {
  std::size_t listed = 0;
  IpAddress self;
  std::vector<IpAddress> neighbours;
  std::vector<std::string> unknown;  // neighbours whose names do not resolve
};

Result<MemberList> load_member_list(const MeshSettings& mesh);

// Follows the list as it changes. Only the neighbours' names are ever looked up.
class MemberFinder {
 public:
  MemberFinder(MeshSettings mesh, TraceSettings probes)
      : mesh_(std::move(mesh)), probes_(std::move(probes)) {}

  // May wait for a disk and for DNS.
  Result<MeshMembers> find();

 private:
  Result<> read_list();
  Result<IpAddress> own_address(const IpAddress& neighbour) const;

  MeshSettings mesh_;
  TraceSettings probes_;
  std::string file_version_;
  std::size_t listed_ = 0;
  std::string self_;
  std::vector<std::string> neighbours_;
};

}  // namespace whystall
