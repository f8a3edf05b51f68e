#include "process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include <fmt/core.h>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"

namespace gpu_check {
namespace {

constexpr int kCannotRun = 127;  // as in a shell

whystall::Descriptor open_for_child(const std::string& path, int flags) {
  whystall::Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  return file;
}

// It stays a zombie, so that no other process group can get its number.
siginfo_t ending_of(pid_t pid) {
  siginfo_t ending{};
  ::waitid(P_PID, static_cast<id_t>(pid), &ending, WEXITED | WNOHANG | WNOWAIT);
  return ending;
}

}  // namespace

Process::Process(Command command, Path stem) : stem_(std::move(stem)) {
  const auto input = open_for_child("/dev/null", O_RDONLY);
  const auto output = open_for_child(stem_.string() + ".out", O_WRONLY | O_CREAT | O_TRUNC);
  const auto errors = open_for_child(stem_.string() + ".err", O_WRONLY | O_CREAT | O_TRUNC);
  const Path folder = stem_.parent_path();
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  ::prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that we can wait for its children too
  pid_ = ::fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot fork");
  ::setpgid(pid_, 0);  // on both sides, since either may run first
  if (pid_ != 0) return;
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(input.get(), STDIN_FILENO);
  ::dup2(output.get(), STDOUT_FILENO);
  ::dup2(errors.get(), STDERR_FILENO);
  if (::chdir(folder.c_str()) == 0) ::execvp(arguments[0], arguments.data());
  ::_exit(kCannotRun);
}

Process::~Process() {
  ::killpg(pid_, SIGKILL);
  while (::waitpid(-pid_, nullptr, 0) > 0) {
  }
}

bool Process::has_ended() const { return ending_of(pid_).si_pid != 0; }
std::string Process::output() const { return whystall::read_or_empty(stem_.string() + ".out"); }
std::string Process::errors() const { return whystall::read_or_empty(stem_.string() + ".err"); }

std::string Process::complaint() const {
  const siginfo_t ending = ending_of(pid_);
  if (ending.si_pid == 0) return "it took too long";
  if (ending.si_code != CLD_EXITED) return fmt::format("signal {} ended it", ending.si_status);
  const std::string text = errors();
  auto lines = whystall::split(text, "\n");
  // Indented lines are a remedy or a stack.
  std::erase_if(lines, [](std::string_view line) { return line.starts_with(' '); });
  if (!lines.empty()) return std::string(lines.back());
  return ending.si_status == kCannotRun ? "it cannot be run"
                                        : fmt::format("it exited with {}", ending.si_status);
}

}  // namespace gpu_check
