#include "frame/job_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"

namespace whystall {
namespace {

constexpr std::string_view kSlurmPrefix = "slurm/";
constexpr std::array<std::string_view, 7> kIdPrefixes{kSlurmPrefix, "k8s/", "container/", "torch/",
                                                      "jax/",       "mpi/", "process/"};
// As `kubectl get -o name` prints them, and as people shorten those.
constexpr std::array<std::string_view, 7> kKubernetesKinds{"pod/",
                                                           "job/",
                                                           "job.batch/",
                                                           "jobset/",
                                                           "jobset.jobset.x-k8s.io/",
                                                           "pytorchjob/",
                                                           "pytorchjob.kubeflow.org/"};
constexpr std::size_t kMostMatchesListed = 10;

struct SlurmName {
  std::string_view job;  // a number, or an alias
  std::string_view step;
  bool is_id = false;
};

std::optional<SlurmName> as_slurm_name(std::string_view text) {
  SlurmName name{.is_id = text.starts_with(kSlurmPrefix)};
  if (name.is_id) text.remove_prefix(kSlurmPrefix.size());
  name.job = text.substr(0, text.find('.'));
  const auto is_number = [](std::string_view part) {
    return !part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos;
  };
  const std::size_t sign = name.job.find_first_of("_+");
  if (!is_number(name.job.substr(0, sign)) ||
      (sign != std::string_view::npos && !is_number(name.job.substr(sign + 1))))
    return std::nullopt;
  if (name.job.size() == text.size()) return name;
  name.step = text.substr(name.job.size() + 1);
  const bool is_step = is_number(name.step) || name.step == "batch" || name.step == "extern" ||
                       name.step == "interactive";
  return is_step ? std::optional(name) : std::nullopt;
}

// The number of the array or the heterogeneous job that it is a part of, or else its own.
std::string number_of_whole(const JobIdentity& job) {
  return job.alias ? job.alias->substr(0, job.alias->find_first_of("_+")) : job.hpc_job;
}

// One task of an array has the array's number as its own. Its ID means that task alone.
bool fits(const SlurmName& name, const JobIdentity& job, const PlaceInJob& part) {
  return (name.job == job.hpc_job || name.job == job.alias ||
          (!name.is_id && name.job == number_of_whole(job))) &&
         (name.step.empty() || name.step == part.step);
}

std::string_view without_kind(std::string_view name) {
  for (const std::string_view kind : kKubernetesKinds) {
    if (name.starts_with(kind)) return name.substr(kind.size());
  }
  return name;
}

std::optional<std::string> kubernetes_name(std::string_view name, const JobIdentity& job,
                                           const PlaceInJob& part) {
  if (job.pod.namespace_name.empty()) return std::nullopt;
  for (const std::string& own : {part.pod, job.pod.controller.value_or("")}) {
    std::string exact = job.pod.namespace_name + "/" + own;
    if (!own.empty() && (name == exact || without_kind(name) == own)) return exact;
  }
  return std::nullopt;
}

}  // namespace

PlaceInJob part_of(const ProcessFacts& facts) {
  std::string step = identify_cgroups(facts.cgroups).slurm_step;
  if (step.empty()) step = value_in(facts.environment, "SLURM_STEP_ID");
  return {std::move(step), facts.pod.name};
}

bool is_loose(std::string_view name) {
  const auto begins_it = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::none_of(kIdPrefixes, begins_it) && !as_slurm_name(name);
}

bool names_a_step(std::string_view name) {
  return !as_slurm_name(name).value_or(SlurmName()).step.empty();
}

// Anyone can name a job, so a name that looks like another job's ID or number is none.
std::optional<std::string> exact_name(std::string_view name, const JobIdentity& job,
                                      const PlaceInJob& part) {
  if (name == job.id) return job.id;
  if (const auto slurm = as_slurm_name(name))
    return fits(*slurm, job, part) ? std::optional<std::string>(name) : std::nullopt;
  if (!job.hpc_job.empty() && name == job.name && is_loose(name)) return number_of_whole(job);
  return kubernetes_name(name, job, part);
}

void NameChoice::consider(const JobIdentity& job, const PlaceInJob& part) {
  for (const std::string& name : names_) {
    if (const auto exact = exact_name(name, job, part))
      owners_[name].try_emplace(*exact, job.hpc_job.empty() ? "" : job.owner.value_or(""));
  }
}

Result<std::vector<std::string>> NameChoice::exact_names() const {
  std::vector<std::string> exact = names_;
  for (std::string& name : exact) {
    const auto* found = find_in(owners_, name);
    if (!found) continue;
    if (found->size() == 1) {
      name = found->begin()->first;
      continue;
    }
    std::vector<std::string> matches;
    for (const auto& [match, owner] : *found)
      matches.push_back(owner.empty() ? match : fmt::format("{} (of {})", match, owner));
    return fail(ErrorKind::bad_input,
                fmt::format("{} jobs are called '{}': {}", matches.size(), name,
                            format_list(matches, kMostMatchesListed)),
                "give one of those to --job");
  }
  return exact;
}

}  // namespace whystall
