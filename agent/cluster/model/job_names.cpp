#include "cluster/model/job_names.h"

#include <array>

#include <fmt/core.h>

#include "base/maps.h"
#include "base/units.h"
#include "cluster/model/facts.h"
#include "frame/job_names.h"

namespace whystall {
namespace {

constexpr std::string_view kOnNode = " on ";
constexpr std::string_view kInCluster = " in ";
constexpr std::string_view kSlurmPrefix = "slurm/";
constexpr std::size_t kMostMatchesListed = 12;

// The name as an agent would take it, for all of the job. The bill names a whole array slurm/1_*.
std::string name_for_agents(std::string_view typed) {
  if (typed.starts_with(kSlurmPrefix) && typed.ends_with("_*"))
    typed = typed.substr(kSlurmPrefix.size(), typed.size() - kSlurmPrefix.size() - 2);
  return std::string(names_a_step(typed) ? typed.substr(0, typed.find('.')) : typed);
}

// What `wanted` stands for if it names the job: its ID, its array's number, or namespace/name.
std::optional<std::string> meaning_of(const std::string& wanted, const std::string& workload,
                                      const JobNames& names) {
  JobIdentity job{.id = workload, .pod = {.namespace_name = names.namespace_name}};
  if (workload.starts_with(kSlurmPrefix)) job.hpc_job = workload.substr(kSlurmPrefix.size());
  if (!names.alias.empty()) job.alias = names.alias;
  job.name = job.pod.controller = names.name;
  for (const std::string& pod : names.pods) {
    if (auto exact = exact_name(wanted, job, {.pod = pod})) return exact;
  }
  return exact_name(wanted, job);
}

}  // namespace

void JobNames::add(const JobNames& more) {
  for (const auto member : {&JobNames::workload, &JobNames::name, &JobNames::owner,
                            &JobNames::alias, &JobNames::namespace_name}) {
    if (!(more.*member).empty()) this->*member = more.*member;
  }
  pods.insert(more.pods.begin(), more.pods.end());
}

std::string JobNames::array() const {
  const std::size_t end = alias.find('_');
  return end == std::string::npos ? "" : alias.substr(0, end);
}

bool is_local_id(std::string_view workload) {
  return std::ranges::any_of(std::array{"process/", "container/", "torch/127.", "torch/localhost:",
                                        "torch/::1:", "jax/127.", "jax/localhost:", "jax/[::1]:"},
                             [&](const char* start) { return workload.starts_with(start); });
}

std::string shown_id(std::string_view workload, std::string_view node, std::string_view cluster) {
  return fmt::format("{}{}{}{}{}", workload, node.empty() ? "" : kOnNode, node,
                     cluster.empty() ? "" : kInCluster, cluster);
}

std::string plain_name(std::string_view typed) {
  return name_for_agents(typed.substr(0, std::min(typed.find(kOnNode), typed.find(kInCluster))));
}

Result<std::set<std::string>> jobs_called(const std::string& typed, const ClusterFacts& facts) {
  const std::set<std::string> clusters = facts.clusters();
  const std::size_t in = typed.rfind(kInCluster);
  const std::string last_word = in == std::string::npos ? "" : typed.substr(in + kInCluster.size());
  const bool names_cluster = clusters.contains(last_word);
  const std::string wanted = name_for_agents(names_cluster ? typed.substr(0, in) : typed);

  std::set<std::string> keys;
  std::map<std::string, std::string> owners;  // by meaning
  for (const auto& [key, parts] : facts.jobs) {
    for (const auto& [node, part] : parts) {
      const std::string& workload = part.names.workload.empty() ? key : part.names.workload;
      // While the job is only being looked for, its node has no name yet, and any will do.
      const bool names_its_node = key == workload
                                      ? wanted.starts_with(workload + std::string(kOnNode))
                                      : wanted == shown_id(workload, facts.name_of(node), "");
      const auto meaning = meaning_of(is_local_id(workload) && names_its_node ? workload : wanted,
                                      workload, part.names);
      const std::string cluster = facts.cluster_of(node);
      if (!meaning || (names_cluster && cluster != last_word)) continue;
      keys.insert(key);
      owners[shown_id(*meaning, "", clusters.size() > 1 ? cluster : "")] =
          part.names.namespace_name.empty() ? part.names.owner : "";
    }
  }
  if (owners.size() <= 1) return keys;
  std::vector<std::string> matches;
  matches.reserve(owners.size());
  for (const auto& [match, owner] : owners)
    matches.push_back(owner.empty() ? match : fmt::format("{} (of {})", match, owner));
  return fail(ErrorKind::bad_input,
              fmt::format("{} jobs are called '{}': {}", matches.size(), typed,
                          format_list(matches, kMostMatchesListed)),
              "give one of those to --job, or shorten --since");
}

}  // namespace whystall
