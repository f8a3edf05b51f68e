#include "cli/child.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace whystall {
namespace {

constexpr int kCannotRun = 127;  // as in a shell

// Runs in the child. It waits for one byte on `link` before the exec. If that fails, it sends errno
// back; success closes the link.
[[noreturn]] void run_when_released(int link, std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  char go = 0;
  if (::read(link, &go, 1) == 1) {
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    ::execvp(arguments[0], arguments.data());
    const int error = errno;
    ::send(link, &error, sizeof(error), MSG_NOSIGNAL);
  }
  ::_exit(kCannotRun);
}

}  // namespace

Result<Child> Child::prepare(const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("make a socket pair", errno);
  }
  Child child;
  child.name_ = command.at(0);
  child.link_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);

  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("fork", errno);
  if (pid == 0) {
    ::close(ends[0]);
    run_when_released(far_end.get(), command);
  }
  child.pid_ = static_cast<Pid>(pid);
  child.process_ = Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (!child.process_) return fail_errno("watch the command's process", errno);
  return child;
}

Result<> Child::release() {
  int error = 0;
  ::send(link_.get(), "", 1, MSG_NOSIGNAL);
  if (::read(link_.get(), &error, sizeof(error)) <= 0) return {};
  return fail(ErrorKind::bad_input, fail_errno("run '" + name_ + "'", error).value().what,
              "check the command after --; sudo changes PATH");
}

int Child::wait() const {
  int status = 0;
  ::waitpid(static_cast<pid_t>(pid_), &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace whystall
