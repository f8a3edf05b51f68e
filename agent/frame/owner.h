// Whose a process is, and what someone who is no operator may know of it.
#pragma once

#include <string>

#include "frame/identity.h"

namespace whystall {

// Pods choose their own user IDs, so an ID means one person only within a realm: a Kubernetes
// namespace, or the host, whose realm is empty.
struct Owner {
  UserId user = 0;
  std::string realm;

  bool operator==(const Owner&) const = default;
  bool owns(const ProcessFacts& facts) const;
  // Of a process that a job of theirs waits for: their own, or one of the node's services.
  bool may_know_of(const ProcessFacts& facts) const;
};

// Of no job, and run by the system.
bool is_service(const ProcessFacts& facts);

// What an owner's reports call anything else.
inline constexpr std::string_view kAnotherJob = "another job";
// And what stands for the end of its cgroup's path.
inline constexpr std::string_view kUnnamedCgroup = "/(another)";

std::string realm_of(const CgroupIdentity& cgroup, const Pod& pod);

// For reports: "rclone (PID 4120)", or the name alone where the number only stands in.
std::string process_phrase(std::string_view name, Pid pid);

}  // namespace whystall
