#include "frame/owner.h"

#include <fmt/core.h>

namespace whystall {
namespace {

// Distributions give people the IDs from 1000. From 61184 to nobody's, systemd lends them out.
bool is_service_account(UserId user) { return user < 1000 || (user >= 61184 && user < 65534); }

}  // namespace

std::string realm_of(const CgroupIdentity& cgroup, const Pod& pod) {
  if (cgroup.pod_uid.empty()) return {};
  return pod.namespace_name.empty() ? "pod/" + cgroup.pod_uid : pod.namespace_name;
}

bool is_service(const ProcessFacts& facts) {
  return facts.user && is_service_account(*facts.user) && !identify_job(facts);
}

bool Owner::owns(const ProcessFacts& facts) const {
  return facts.user == user && realm_of(identify_cgroups(facts.cgroups), facts.pod) == realm;
}

bool Owner::may_know_of(const ProcessFacts& facts) const {
  if (!facts.user) return false;
  const std::string its_realm = realm_of(identify_cgroups(facts.cgroups), facts.pod);
  if (its_realm == realm && (facts.user == user || !realm.empty())) return true;
  return is_service(facts);
}

std::string process_phrase(std::string_view name, Pid pid) {
  return is_stand_in(pid) ? std::string(name) : fmt::format("{} (PID {})", name, pid);
}

}  // namespace whystall
