#include "frame/identity.h"

#include <algorithm>
#include <array>

#include "base/maps.h"
#include "base/text.h"
#include "frame/owner.h"

namespace whystall {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kComponentName = "SLURM_JOB_NAME_HET_GROUP_";
constexpr std::size_t kContainerIdLength = 64;
constexpr std::size_t kUuidLength = 36;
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
  bool is_users_own = false;  // systemd lets each user make any cgroup in a tree of their own
  for (const std::string_view name : split(path, "/")) {
    // Where containers nest, the innermost is the job's.
    if (auto id = container_id_in(name); !id.empty()) identity.container_id = id;
    is_users_own = is_users_own || (name.starts_with("user@") && name.ends_with(".service"));
    if (is_users_own) continue;
    if (in_slurm && name.starts_with("job_") && consists_of(name.substr(4), kDigits)) {
      identity.slurm_job = name.substr(4);
    }
    if (in_slurm && is_slurm_unique_id(name)) identity.slurm_unique_id = name;
    if (in_slurm && name.starts_with("step_")) identity.slurm_step = name.substr(5);
    in_slurm = in_slurm || name.starts_with("slurm") || name.ends_with("slurmstepd.scope");
    if (auto uid = pod_uid_in(name); in_kubernetes && !uid.empty()) identity.pod_uid = uid;
  }
}

std::string slurm_job_number(const ProcessFacts& facts, const CgroupIdentity& cgroup) {
  if (!cgroup.slurm_job.empty()) return cgroup.slurm_job;
  if (facts.slurm_job) return *facts.slurm_job;
  for (const char* variable : {"SLURM_JOB_ID", "SLURM_JOBID"}) {
    std::string number = value_in(facts.environment, variable);
    if (consists_of(number, kDigits)) return number;
  }
  return {};
}

// The components of a heterogeneous job have numbers that follow the first one's.
std::optional<std::string> slurm_alias(const ProcessFacts& facts, const std::string& job) {
  const auto number = [&](const char* variable) {
    return parse_number<std::uint32_t>(value_in(facts.environment, variable));
  };
  const auto array = number("SLURM_ARRAY_JOB_ID");
  const auto task = number("SLURM_ARRAY_TASK_ID");
  if (array && task) return std::to_string(*array) + "_" + std::to_string(*task);
  const auto own = parse_number<std::uint32_t>(job);
  const auto first = number("SLURM_JOB_ID_HET_GROUP_0");
  if (!own || !first || *own < *first || *own - *first >= number("SLURM_HET_SIZE").value_or(0))
    return std::nullopt;
  return std::to_string(*first) + "+" + std::to_string(*own - *first);
}

std::optional<std::string> unless_empty(std::string text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

// A step across the components of a heterogeneous job gives them all the last one's name.
std::optional<std::string> slurm_name(const ProcessFacts& facts, const std::string& alias) {
  const std::size_t plus = alias.find('+');
  const std::string* own =
      plus == std::string::npos
          ? nullptr
          : find_in(facts.environment, std::string(kComponentName) + alias.substr(plus + 1));
  return unless_empty(own ? *own : value_in(facts.environment, "SLURM_JOB_NAME"));
}

// With nss_slurm, a node knows a user's name only within that user's jobs.
std::optional<std::string> user_text(const ProcessFacts& facts) {
  if (facts.user_name) return facts.user_name;
  if (auto name = unless_empty(value_in(facts.environment, "SLURM_JOB_USER"))) return name;
  return facts.user ? std::optional(std::to_string(*facts.user)) : std::nullopt;
}

bool is_loopback_host(std::string_view host) {
  return host == "localhost" || host == "::1" || host == "[::1]" || host.starts_with("127.");
}

bool is_uuid(std::string_view text) {
  return text.size() == kUuidLength && std::ranges::count(text, '-') == 4 &&
         consists_of(text, "0123456789abcdef-");
}

// An elastic job can get another of its pods for a master at a restart. Where the master is named
// as POD-NUMBER.SERVICE, leaving out the number keeps the job's ID.
std::string lasting_name_of_master(const std::string& master, std::string_view space) {
  const auto labels = split(master, ".");
  // SERVICE.NAMESPACE names no pod, and its number may be all that tells two jobs apart.
  if (labels.size() < 2 || labels[1] == space || space.empty()) return master;
  const std::size_t dash = labels[0].rfind('-');
  const bool is_numbered =
      dash != std::string_view::npos && consists_of(labels[0].substr(dash + 1), kDigits);
  if (!is_numbered) return master;
  return std::string(labels[0].substr(0, dash)) + "." + std::string(labels[1]);
}

// A run ID that somebody typed gets copied from job to job, so it needs the master beside it.
std::string torch_name(const ProcessFacts& facts, const std::string& master) {
  std::string run = value_in(facts.environment, "TORCHELASTIC_RUN_ID");
  if (run.empty() || run == "none") return master;  // "none" is torchrun's default
  if (master.empty() || is_uuid(run)) return run;
  return run + "@" + lasting_name_of_master(master, facts.pod.namespace_name);
}

// Open MPI 5 names a job after its launcher's host and PID. Open MPI 4 gives only a short hash of
// the two, so the launcher's address is added from "ID;tcp://ADDRESS,ADDRESS:PORT".
std::string mpi_name(const ProcessFacts& facts) {
  constexpr std::string_view kScheme = "tcp://";
  std::string name = value_in(facts.environment, "PMIX_NAMESPACE");
  if (name.empty()) return value_in(facts.environment, "PMI_JOBID");
  const std::string uri = value_in(facts.environment, "OMPI_MCA_orte_hnp_uri");
  const std::size_t at = uri.find(kScheme);
  if (at == std::string::npos) return name;
  const std::string addresses = uri.substr(at + kScheme.size());
  return name + "@" + addresses.substr(0, addresses.find_first_of(",:"));
}

bool has_loopback_coordinator(const ProcessFacts& facts) {
  const std::string address = value_in(facts.environment, "JAX_COORDINATOR_ADDRESS");
  return is_loopback_host(address.substr(0, address.rfind(':')));
}

bool has_all_ranks_here(const ProcessFacts& facts, const char* all, const char* here) {
  const std::string ranks = value_in(facts.environment, all);
  return !ranks.empty() && ranks == value_in(facts.environment, here);
}

bool is_local_mpi(const ProcessFacts& facts) {
  return has_all_ranks_here(facts, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE");
}

// Whether the launcher says that no other pod takes part, as in a sweep that runs one in each pod.
// The count of ranks does not say so alone, since an elastic job can shrink to one pod. Nor does a
// master on loopback, which is what some operators tell the master itself.
bool keeps_to_its_pod(const ProcessFacts& facts) {
  if (!facts.environment.contains("MASTER_ADDR"))
    return has_loopback_coordinator(facts) || is_local_mpi(facts);
  const bool is_local = is_loopback_host(facts.environment.at("MASTER_ADDR"));
  if (is_local && world_size(facts) == 1) return true;
  const bool is_private = is_local || is_uuid(value_in(facts.environment, "TORCHELASTIC_RUN_ID"));
  return is_private &&
         (has_all_ranks_here(facts, "WORLD_SIZE", "LOCAL_WORLD_SIZE") ||
          has_all_ranks_here(facts, "WORLD_SIZE", "LOCAL_SIZE") || is_local_mpi(facts));
}

// What all pods of one job share. It is empty for a job that has one pod, as one whose master is on
// loopback has: unrelated pods may have the same address and run ID.
std::string name_across_pods(const ProcessFacts& facts) {
  const auto variable = [&](const char* name) { return value_in(facts.environment, name); };
  const std::string master = variable("MASTER_ADDR");
  if (is_loopback_host(master)) return {};
  if (std::string name = torch_name(facts, master); !name.empty()) return name;
  if (const std::string address = variable("JAX_COORDINATOR_ADDRESS"); !address.empty()) {
    return has_loopback_coordinator(facts) ? "" : address.substr(0, address.rfind(':'));
  }
  return is_local_mpi(facts) ? "" : mpi_name(facts);
}

std::string kubernetes_id(const ProcessFacts& facts, const CgroupIdentity& cgroup) {
  const std::string& space = facts.pod.namespace_name;
  const std::string prefix = space.empty() ? "k8s/" : "k8s/" + space + "/";
  if (!facts.job_key.empty()) return prefix + facts.job_key;
  if (facts.pod.controller)
    return prefix + (keeps_to_its_pod(facts) ? facts.pod.name : *facts.pod.controller);
  if (const std::string shared = name_across_pods(facts); !shared.empty()) return prefix + shared;
  return prefix + (facts.pod.name.empty() ? cgroup.pod_uid : facts.pod.name);
}

// The first that is set wins. Under `srun torchrun`, `mpirun torchrun`, or mpirun in a Slurm job,
// the outer launcher numbers only the inner ones, so the innermost comes first. PMIX_RANK follows
// Slurm's number, since a step inherits it from a shell that srun started.
constexpr std::array kRankVariables{"RANK",      "JAX_PROCESS_ID", "OMPI_COMM_WORLD_RANK",
                                    "PMI_RANK",  "SLURM_PROCID",   "PMIX_RANK",
                                    "LOCAL_RANK"};

// Open MPI's OMPI_MCA_orte_precondition_transports also names a job, but it is a key.
constexpr std::array kJobVariables{"SLURM_STEP_ID",
                                   "MASTER_ADDR",
                                   "MASTER_PORT",
                                   "WORLD_SIZE",
                                   "LOCAL_WORLD_SIZE",
                                   "LOCAL_SIZE",
                                   "PMI_SIZE",
                                   "SLURM_NTASKS",
                                   "TORCHELASTIC_RUN_ID",
                                   "JAX_COORDINATOR_ADDRESS",
                                   "PMIX_NAMESPACE",
                                   "PMI_JOBID",
                                   "OMPI_MCA_orte_hnp_uri",
                                   "OMPI_COMM_WORLD_SIZE",
                                   "OMPI_COMM_WORLD_LOCAL_SIZE"};

constexpr std::array kSlurmJobVariables{"SLURM_JOB_ID",       "SLURM_JOBID",
                                        "SLURM_JOB_NAME",     "SLURM_JOB_USER",
                                        "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID",
                                        "SLURM_HET_SIZE",     "SLURM_JOB_ID_HET_GROUP_0",
                                        "SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE",
                                        "SLURM_JOB_NUM_NODES"};

// These say how a step's CPUs are divided, and so how to ask for more.
constexpr std::array kSlurmStepVariables{"SLURM_TASKS_PER_NODE", "SLURM_CPU_BIND_LIST"};

}  // namespace

bool is_slurm_job_variable(std::string_view name) {
  return std::ranges::count(kSlurmJobVariables, name) > 0 ||
         (name.starts_with(kComponentName) && name.size() == kComponentName.size() + 1 &&
          consists_of(name.substr(kComponentName.size()), kDigits));
}

bool is_identity_variable(std::string_view name) {
  const auto is_it = [&](std::string_view kept) { return kept == name; };
  return std::ranges::any_of(kRankVariables, is_it) || std::ranges::any_of(kJobVariables, is_it) ||
         std::ranges::any_of(kSlurmStepVariables, is_it) || is_slurm_job_variable(name);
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
  JobIdentity identity{.id = {},
                       .hpc_job = slurm_job_number(facts, cgroup),
                       .pod = facts.pod,
                       .owner = user_text(facts),
                       .realm = unless_empty(realm_of(cgroup, facts.pod))};
  const std::string master = value_in(facts.environment, "MASTER_ADDR");
  const std::string port = value_in(facts.environment, "MASTER_PORT");
  const std::string coordinator = value_in(facts.environment, "JAX_COORDINATOR_ADDRESS");

  if (!identity.hpc_job.empty()) {
    identity.id = "slurm/" + identity.hpc_job;
    identity.alias = slurm_alias(facts, identity.hpc_job);
    identity.name = slurm_name(facts, identity.alias.value_or(""));
  } else if (!cgroup.slurm_unique_id.empty()) {
    identity.id = "slurm/" + cgroup.slurm_unique_id;
  } else if (!cgroup.pod_uid.empty()) {
    identity.id = kubernetes_id(facts, cgroup);
    identity.name = unless_empty(facts.pod.controller.value_or(facts.pod.name));
    identity.owner = unless_empty(facts.pod.namespace_name);
  } else if (!cgroup.container_id.empty()) {
    identity.id = "container/" + cgroup.container_id.substr(0, kShortContainerId);
  } else if (!master.empty() && !port.empty() && facts.environment.contains("RANK")) {
    identity.id = "torch/" + master + ":" + port;
  } else if (!coordinator.empty() && facts.environment.contains("JAX_PROCESS_ID")) {
    identity.id = "jax/" + coordinator;
  } else if (const std::string name = mpi_name(facts); !name.empty() && rank_number(facts)) {
    identity.id = "mpi/" + name;
  } else {
    return std::nullopt;
  }
  return identity;
}

JobIdentity identify_tree(Pid top, const ProcessFacts& facts) {
  return {.id = process_tree_id(top),
          .owner = user_text(facts),
          .realm = unless_empty(realm_of(identify_cgroups(facts.cgroups), facts.pod))};
}

bool is_launched_as_rank(const ProcessFacts& facts) {
  const auto has = [&](const char* name) { return facts.environment.contains(name); };
  if (has("RANK") || has("LOCAL_RANK") || has("JAX_PROCESS_ID") || has("OMPI_COMM_WORLD_RANK"))
    return true;
  // srun gives these to every task too.
  return (has("PMI_RANK") || has("PMIX_RANK")) && !has("SLURM_PROCID");
}

bool is_vouched_for(const JobIdentity& identity, const ProcessFacts& facts) {
  const auto by_cgroups =
      identify_job({.cgroups = facts.cgroups, .pod = facts.pod, .slurm_job = facts.slurm_job});
  return by_cgroups && (by_cgroups->id == identity.id || identity.id.starts_with("k8s/"));
}

std::optional<std::uint32_t> rank_number(const ProcessFacts& facts) {
  for (const char* variable : kRankVariables) {
    if (const auto rank = parse_number<std::uint32_t>(value_in(facts.environment, variable))) {
      return rank;
    }
  }
  return facts.pod.index;
}

std::optional<std::uint32_t> world_size(const ProcessFacts& facts) {
  constexpr std::pair<std::string_view, const char*> kSizes[] = {
      {"RANK", "WORLD_SIZE"},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"SLURM_PROCID", "SLURM_NTASKS"}};
  const auto* const numbering = std::ranges::find_if(
      kRankVariables, [&](const char* name) { return facts.environment.contains(name); });
  for (const auto& [rank, size] : kSizes) {
    if (numbering != kRankVariables.end() && rank == *numbering)
      return parse_number<std::uint32_t>(value_in(facts.environment, size));
  }
  return std::nullopt;
}

}  // namespace whystall
