#include "host/run_program.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include <fmt/core.h>

#include "base/descriptor.h"
#include "base/text.h"
#include "base/units.h"

namespace whystall {
namespace {

constexpr std::size_t kLongestOutputLine = 1 << 16;
constexpr std::size_t kLongestComplaint = 200;

// It gets a process group of its own, and none of our environment, descriptors or blocked signals.
Result<pid_t> spawn_on(int link, std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::string path = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";
  const std::array<char*, 2> environment{path.data(), nullptr};

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    ::posix_spawn_file_actions_adddup2(&actions, link, standard);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, arguments[0], &actions, &attributes, arguments.data(),
                                  environment.data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) return fail_errno("run " + command[0], error, "check its path in the config");
  return pid;
}

Result<> read_output(int link, const ProgramRun& run,
                     const std::function<void(std::string_view)>& take_line) {
  const Nanos deadline = monotonic_now() + run.patience;
  std::string pending;
  std::vector<char> buffer(kLongestOutputLine);
  for (std::size_t total = 0; total <= run.largest_output && pending.size() <= buffer.size();) {
    std::array<pollfd, 1> watched{{{link, POLLIN, 0}}};
    poll_until(watched, deadline);
    if (monotonic_now() >= deadline) {
      return fail(ErrorKind::failed,
                  fmt::format("{} has not answered in {}", run.command[0],
                              format_seconds(to_seconds(run.patience))),
                  "run it by hand");
    }
    if (watched[0].revents == 0) continue;
    const ssize_t size = ::read(link, buffer.data(), buffer.size());
    if (size <= 0) {
      if (!pending.empty()) take_line(pending);
      return {};
    }
    total += static_cast<std::size_t>(size);
    pending.append(buffer.data(), static_cast<std::size_t>(size));
    const std::size_t whole = pending.rfind('\n') + 1;
    for (const auto line : split(std::string_view(pending).substr(0, whole), "\n")) take_line(line);
    pending.erase(0, whole);
  }
  return fail(ErrorKind::failed, run.command[0] + " writes too much", "run it by hand");
}

}  // namespace

Result<> run_program(ProgramRun run, const std::function<void(std::string_view)>& take_line) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("make a socket pair", errno);
  const Descriptor link(ends[0]);
  const Result<pid_t> pid = spawn_on(Descriptor(ends[1]).get(), run.command);
  if (!pid) return Failure(pid.error());
  ::send(link.get(), run.input.data(), run.input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  ::shutdown(link.get(), SHUT_WR);

  std::string first_line;
  Result<> read = read_output(link.get(), run, [&](std::string_view line) {
    if (first_line.empty()) first_line = line.substr(0, kLongestComplaint);
    take_line(line);
  });
  if (!read) ::kill(-*pid, SIGKILL);
  int status = 0;
  ::waitpid(*pid, &status, 0);
  if (!read || status == 0) return read;
  return fail(ErrorKind::failed, fmt::format("{} failed: {}", run.command[0], first_line),
              "run it by hand, as the user that whystall runs as");
}

}  // namespace whystall
