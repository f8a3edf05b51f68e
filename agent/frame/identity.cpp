#include "frame/identity.h"

#include <algorithm>
#include <array>

#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::size_t kContainerIdLength = 64;
constexpr std::size_t kShortContainerId = 12;     // as `docker ps` shows it
constexpr std::size_t kSlurmUniqueIdLength = 14;  // "s", and 13 digits of Crockford's base 32
constexpr std::size_t kShortestPodUid = 32;       // a static pod's hash, which has no dashes

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_slurm_unique_id(std::string_view name) {
  return name.size() == kSlurmUniqueIdLength && name[0] == 's' &&
         consists_of(name.substr(1), "0123456789ABCDEFGHJKMNPQRSTVWXYZ");
}

// "pod<uid>" or "kubepods-burstable-pod<uid>.slice". Static pods have a hash for a UID.
std::string pod_uid_in(std::string_view name) {
  const std::size_t at = name.rfind("pod");
  if (at == std::string_view::npos) return {};
  std::string uid(name.substr(at + 3, name.find('.', at) - at - 3));
  std::replace(uid.begin(), uid.end(), '_', '-');
  return uid.size() >= kShortestPodUid && consists_of(uid, "0123456789abcdef-") ? uid : "";
}

std::string container_id_in(std::string_view name) {
  if (name.find("conmon") != std::string_view::npos) return {};
  for (const std::string_view piece : split(name, "-.:")) {
    if (piece.size() == kContainerIdLength && consists_of(piece, kHexDigits))
      return std::string(piece);
  }
  return {};
}

void read_path(std::string_view path, CgroupIdentity& identity) {
  bool in_slurm = false;
  const bool in_kubernetes = path.find("kubepods") != std::string_view::npos;
  for (const std::string_view name : split(path, "/")) {
    if (in_slurm && name.starts_with("job_") && consists_of(name.substr(4), kDigits)) {
      identity.slurm_job = name.substr(4);
    }
    if (in_slurm && is_slurm_unique_id(name)) identity.slurm_unique_id = name;
    in_slurm = in_slurm || name.starts_with("slurm") || name.ends_with("slurmstepd.scope");
    // Where containers nest, the innermost is the job's.
    if (auto uid = pod_uid_in(name); in_kubernetes && !uid.empty()) identity.pod_uid = uid;
    if (auto id = container_id_in(name); !id.empty()) identity.container_id = id;
  }
}

std::string slurm_job_number(const ProcessFacts& facts, const CgroupIdentity& cgroup) {
  if (!cgroup.slurm_job.empty()) return cgroup.slurm_job;
  for (const char* variable : {"SLURM_JOB_ID", "SLURM_JOBID"}) {
    std::string number = value_in(facts.environment, variable);
    if (consists_of(number, kDigits)) return number;
  }
  return {};
}

// torchrun's default run ID is "none".
std::string torch_run_id(const ProcessFacts& facts) {
  const std::string id = value_in(facts.environment, "TORCHELASTIC_RUN_ID");
  return id == "none" ? "" : id;
}

// An ID made from something that all pods of one job share, or else from the pod's own name.
std::string kubernetes_id(const ProcessFacts& facts, const CgroupIdentity& cgroup) {
  const std::string& space = facts.pod.namespace_name;
  const std::string prefix = space.empty() ? "k8s/" : "k8s/" + space + "/";
  if (!facts.job_key.empty()) return prefix + facts.job_key;

  // A job whose master is on loopback has one pod. Unrelated pods may have the same address and
  // run ID, so neither names it.
  const std::string master = value_in(facts.environment, "MASTER_ADDR");
  const bool lone_pod = master == "localhost" || master == "::1" || master.starts_with("127.");
  if (const std::string run = torch_run_id(facts); !lone_pod && !run.empty()) return prefix + run;
  if (!lone_pod && !master.empty()) return prefix + master;
  return prefix + (facts.pod.name.empty() ? cgroup.pod_uid : facts.pod.name);
}

}  // namespace

bool is_identity_variable(std::string_view name) {
  constexpr std::array<std::string_view, 8> kKept{
      "LOCAL_RANK",  "RANK",        "SLURM_PROCID", "SLURM_JOB_ID",
      "SLURM_JOBID", "MASTER_ADDR", "MASTER_PORT",  "TORCHELASTIC_RUN_ID"};
  return std::ranges::find(kKept, name) != kKept.end();
}

CgroupIdentity identify_cgroups(const CgroupPaths& paths) {
  CgroupIdentity identity;
  for (const std::string* path : {&paths.io, &paths.cpu, &paths.memory, &paths.unified}) {
    read_path(*path, identity);
  }
  return identity;
}

std::optional<JobIdentity> identify_job(const ProcessFacts& facts) {
  const CgroupIdentity cgroup = identify_cgroups(facts.cgroups);
  JobIdentity identity{.id = {}, .hpc_job = slurm_job_number(facts, cgroup), .pod = facts.pod};
  const std::string master = value_in(facts.environment, "MASTER_ADDR");
  const std::string port = value_in(facts.environment, "MASTER_PORT");

  if (!identity.hpc_job.empty()) {
    identity.id = "slurm/" + identity.hpc_job;
  } else if (!cgroup.slurm_unique_id.empty()) {
    identity.id = "slurm/" + cgroup.slurm_unique_id;
  } else if (!cgroup.pod_uid.empty()) {
    identity.id = kubernetes_id(facts, cgroup);
  } else if (!cgroup.container_id.empty()) {
    identity.id = "container/" + cgroup.container_id.substr(0, kShortContainerId);
  } else if (!master.empty() && !port.empty() && facts.environment.contains("RANK")) {
    identity.id = "torch/" + master + ":" + port;
  } else {
    return std::nullopt;
  }
  return identity;
}

bool is_launched_as_rank(const ProcessFacts& facts) {
  return facts.environment.contains("RANK") || facts.environment.contains("LOCAL_RANK");
}

// Under `srun torchrun`, SLURM_PROCID numbers the launchers, so RANK comes first.
std::optional<std::uint32_t> rank_number(const ProcessFacts& facts) {
  for (const char* variable : {"RANK", "SLURM_PROCID", "LOCAL_RANK"}) {
    if (const auto rank = parse_number<std::uint32_t>(value_in(facts.environment, variable))) {
      return rank;
    }
  }
  return std::nullopt;
}

}  // namespace whystall
