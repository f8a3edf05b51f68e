#include "frame/matching.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "frame/job_names.h"

namespace whystall {
namespace {

constexpr std::string_view kCgroupMount = "/sys/fs/cgroup/";

// `chosen` is a path as in /proc/PID/cgroup, or a directory. A directory's first name may be that
// of a v1 controller, which is no part of the cgroup's path, so it is read both with and without
// it.
bool is_in_cgroup(const CgroupPaths& cgroups, std::string_view chosen) {
  if (chosen.empty()) return false;
  const bool is_directory = chosen.starts_with(kCgroupMount);
  if (is_directory) chosen.remove_prefix(kCgroupMount.size());
  std::vector<std::string> readings(is_directory ? 2 : 1);
  for (const std::string_view name : split(chosen, "/")) {
    if (is_directory && !readings[0].empty()) readings[1] += "/" + std::string(name);
    readings[0] += "/" + std::string(name);
  }
  if (readings[0].empty() && !is_directory) readings[0] = "/";
  if (readings.back().empty() && is_directory) readings.pop_back();
  return std::ranges::any_of(readings, [&](const std::string& ancestor) {
    return std::ranges::any_of(
        std::array{&cgroups.cpu, &cgroups.memory, &cgroups.io, &cgroups.unified},
        [&](const std::string* path) { return is_within(*path, ancestor); });
  });
}

}  // namespace

std::vector<std::string> selected_jobs_of(const Selection& selection, Pid pid,
                                          const ProcessFacts* facts) {
  if (selection.jobs.empty()) return {};
  const auto job = facts ? identify_job(*facts) : std::nullopt;
  const PlaceInJob part = job ? part_of(*facts) : PlaceInJob();
  std::vector<std::string> names = selection.jobs;
  std::erase_if(names, [&](const std::string& name) {
    return name != process_tree_id(pid) && !(job && exact_name(name, *job, part));
  });
  return names;
}

bool is_selected(const Selection& selection, Pid pid, const ProcessFacts* facts) {
  const auto holds_process = [&](const std::string& cgroup) {
    return is_in_cgroup(facts->cgroups, cgroup);
  };
  return std::ranges::count(selection.pids, pid) > 0 ||
         !selected_jobs_of(selection, pid, facts).empty() ||
         (facts != nullptr && std::ranges::any_of(selection.cgroups, holds_process));
}

}  // namespace whystall
