#include "host/invocation.h"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>

#include "base/background.h"
#include "base/files.h"
#include "base/text.h"
#include "frame/identity.h"
#include "host/command_line.h"
#include "host/fields.h"

namespace whystall {
namespace {

constexpr std::string_view kNul("\0", 1);
// A job chooses these texts, and they end up in labels and recordings.
constexpr std::size_t kMaxText = 128;
// With this many threads stuck no more are started, and further jobs are named by their thread.
constexpr std::size_t kMaxStuckHelpers = 64;
constexpr std::size_t kMaxStuckOfOneUser = 8;
// A helper that reads no process in this time is stuck. Each such one holds up a tick for as long.
constexpr Nanos kPatience = 100 * kMillisecond;

std::string shortened(std::string_view text) { return std::string(text.substr(0, kMaxText)); }

// "slurmstepd: [4711.batch]"
std::optional<std::string> job_in_step_title(std::string_view cmdline) {
  const std::size_t start = cmdline.find(": [");
  if (!cmdline.starts_with(kSlurmStepDaemon) || start == std::string_view::npos) return {};
  cmdline.remove_prefix(start + 3);
  const auto number = parse_number<std::uint32_t>(cmdline.substr(0, cmdline.find('.')));
  return number ? std::optional(std::to_string(*number)) : std::nullopt;
}

}  // namespace

ProcessFacts parse_invocation(std::string_view cmdline, std::string_view environment,
                              std::string_view job_key_variable) {
  ProcessFacts facts;
  facts.command = shortened(command_name(cmdline));
  facts.launch = launch_of(cmdline);
  for (const std::string_view entry : split(environment, kNul)) {
    const std::size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    const std::string_view name = entry.substr(0, equals);
    if (name == job_key_variable) facts.job_key = shortened(entry.substr(equals + 1));
    if (is_identity_variable(name)) {
      facts.environment.emplace(name, shortened(entry.substr(equals + 1)));
    }
  }
  if (const auto job = job_in_step_title(cmdline)) {
    facts.command = kSlurmStepDaemon;
    facts.environment = {{"SLURM_JOB_ID", *job}};
  }
  return facts;
}

UserId real_user_of(Pid pid, const HostDirectories& directories) {
  const std::string status = read_or_empty(directories.of_process(pid, "status"));
  return static_cast<UserId>(keyed_number(status, "Uid:").value_or(0));
}

Pid parent_of(Pid pid, const HostDirectories& directories) {
  const std::string status = read_or_empty(directories.of_process(pid, "status"));
  return static_cast<Pid>(keyed_number(status, "PPid:").value_or(0));
}

UserId effective_user_of(Pid pid, const HostDirectories& directories) {
  struct stat facts {};
  return ::stat(directories.of_process(pid, "").c_str(), &facts) == 0 ? facts.st_uid : 0;
}

bool is_exiting_or_gone(Pid pid, const HostDirectories& directories) {
  constexpr std::size_t kFlagsAfterName = 7;
  constexpr std::uint32_t kExiting = 4;  // PF_EXITING
  const std::string stat = read_or_empty(directories.of_process(pid, "stat"));
  const auto fields =
      split(std::string_view(stat).substr(std::min(stat.rfind(')'), stat.size())), " ");
  return fields.size() <= kFlagsAfterName ||
         (parse_number<std::uint32_t>(fields[kFlagsAfterName]).value_or(kExiting) & kExiting) != 0;
}

struct InvocationReader::Batch {
  std::mutex mutex;
  std::vector<Pid> pending;  // the last is being read
  std::map<Pid, ProcessFacts> results;

  void run(const HostDirectories& directories, const std::string& job_key_variable) {
    std::unique_lock lock(mutex);
    while (!pending.empty()) {
      const Pid pid = pending.back();
      lock.unlock();
      const std::string cmdline = read_or_empty(directories.of_process(pid, "cmdline"));
      const std::string environment = read_or_empty(directories.of_process(pid, "environ"));
      lock.lock();
      if (pending.empty()) return;  // left behind
      if (!cmdline.empty()) results[pid] = parse_invocation(cmdline, environment, job_key_variable);
      pending.pop_back();
    }
  }
};

void InvocationReader::leave_out_stuck(std::vector<Pid>& pids) const {
  std::map<UserId, std::size_t> full;
  for (const auto& [pid, stuck] : stuck_) ++full[stuck.user];
  std::erase_if(full, [](const auto& entry) { return entry.second < kMaxStuckOfOneUser; });
  std::erase_if(pids, [&](Pid pid) {
    return stuck_.contains(pid) ||
           (!full.empty() && full.contains(real_user_of(pid, directories_)));
  });
}

std::map<Pid, ProcessFacts> InvocationReader::read(std::vector<Pid> pids) {
  std::erase_if(stuck_, [](const auto& entry) { return entry.second.batch.expired(); });
  leave_out_stuck(pids);

  std::map<Pid, ProcessFacts> results;
  while (!pids.empty() && stuck_.size() < kMaxStuckHelpers) {
    const auto batch = std::make_shared<Batch>();
    batch->pending = std::exchange(pids, {});
    std::unique_lock lock(batch->mutex);
    const Detached helper([batch, directories = directories_, key = job_key_variable_] {
      batch->run(directories, key);
    });

    std::size_t left = 0;
    do {
      left = batch->pending.size();
      lock.unlock();
      helper.await(monotonic_now() + kPatience);
      lock.lock();
    } while (!batch->pending.empty() && batch->pending.size() < left);

    results.merge(batch->results);
    if (batch->pending.empty()) break;
    pids = std::exchange(batch->pending, {});
    stuck_[pids.back()] = {batch, real_user_of(pids.back(), directories_)};
    leave_out_stuck(pids);
  }
  return results;
}

}  // namespace whystall
