#include "stall/model/allocation.h"

#include <bit>

#include "base/maps.h"
#include "base/text.h"
#include "frame/identity.h"

namespace whystall {
namespace {

// Slurm writes a count for each node as "72(x2),36". Which of them is this node's is not known.
std::vector<std::uint32_t> counts_for_nodes(std::string_view text) {
  std::vector<std::uint32_t> counts;
  for (const std::string_view entry : split(text, ",")) {
    const auto count = parse_number<std::uint16_t>(entry.substr(0, entry.find('(')));
    if (count > 0) counts.push_back(*count);
  }
  return counts;
}

// The list has a mask for each task, as "0x3,0xC", or else a CPU's number.
std::uint32_t cpus_in_first_binding(std::string_view list) {
  const std::string first = lower_case(list.substr(0, list.find(',')));
  if (!first.starts_with("0x")) return parse_number<std::uint32_t>(first) ? 1 : 0;
  std::uint32_t count = 0;
  for (const char digit : first.substr(2)) {
    const std::size_t value = std::string_view("0123456789abcdef").find(digit);
    if (value == std::string_view::npos) return 0;
    count += static_cast<std::uint32_t>(std::popcount(value));
  }
  return count;
}

}  // namespace

std::optional<Allocation> allocation_of(const ProcessFacts& facts) {
  const auto variable = [&](const char* name) { return value_in(facts.environment, name); };
  const auto step_cpus = parse_number<std::uint16_t>(variable("SLURM_CPUS_ON_NODE"));
  const auto job_cpus = counts_for_nodes(variable("SLURM_JOB_CPUS_PER_NODE"));
  const std::uint32_t fewest_job_cpus = job_cpus.empty() ? 0 : std::ranges::min(job_cpus);
  const auto step = parse_number<std::uint32_t>(variable("SLURM_STEP_ID"));
  if (const auto by_cgroup =
          parse_number<std::uint32_t>(identify_cgroups(facts.cgroups).slurm_step);
      by_cgroup && !step)
    return Allocation{.step = by_cgroup, .tasks = 0, .job_cpus = fewest_job_cpus};
  if (!step_cpus) return std::nullopt;
  Allocation allocation{.step = step,
                        .step_cpus = *step_cpus,
                        .job_cpus = fewest_job_cpus,
                        .bound_cpus = cpus_in_first_binding(variable("SLURM_CPU_BIND_LIST"))};
  // A job that asks for no tasks has one, but is told of as many as its cores have threads.
  if (const auto tasks = counts_for_nodes(variable("SLURM_TASKS_PER_NODE"));
      !tasks.empty() && !variable("SLURM_NTASKS").empty())
    allocation.tasks = std::ranges::max(tasks);
  return allocation;
}

}  // namespace whystall
