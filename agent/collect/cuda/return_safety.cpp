#include "collect/cuda/return_safety.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/text.h"

namespace whystall {
namespace {

enum TrialResult { kCallRan = 10, kCallAbsent, kCallDenied };

// Makes the uretprobe system call, with or without a seccomp filter that denies it. Outside a
// probe's trampoline that call raises SIGILL, so it is made in a child.
int try_return_call(bool under_filter) {
#if defined(__x86_64__)
  constexpr unsigned kUretprobe = 335;
  const pid_t child = ::fork();
  if (child == 0) {
    std::signal(SIGILL, [](int) { ::_exit(kCallRan); });
    std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kUretprobe, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{rules.size(), rules.data()};
    if (under_filter && (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)) {
      ::_exit(kCallDenied);
    }
    ::syscall(kUretprobe);
    ::_exit(errno == ENOSYS ? kCallAbsent : kCallDenied);
  }
  int status = 0;
  const bool ended = child > 0 && ::waitpid(child, &status, 0) == child && WIFEXITED(status);
  return ended ? WEXITSTATUS(status) : kCallDenied;
#else
  return under_filter ? kCallDenied : kCallAbsent;
#endif
}

}  // namespace

ReturnSafety ReturnSafety::detect(const KernelTypes& kernel) {
  if (try_return_call(true) == kCallRan) return {.returns_by_system_call = true};
  // A filter that we run under ourselves could hide the call, so the kernel's types are asked too.
  const bool exists =
      try_return_call(false) == kCallRan || kernel.has_function("__x64_sys_uretprobe") ||
      kernel.has_function("__ia32_sys_uretprobe") || kernel.has_function("__do_sys_uretprobe");
  return {exists, exists};
}

std::string ReturnSafety::obstacle_for(std::string_view status) const {
  // A process can install a filter at any time, so its having none now proves nothing.
  if (seccomp_can_deny_it) return "on this kernel a return probe can kill a job that uses seccomp";
  for (const std::string_view line : split(status, "\n")) {
    if (!returns_by_system_call && matches_glob(line, "x86_Thread_features:*shstk*"))
      return "on this kernel a return probe would kill a job that has a shadow stack";
  }
  return {};
}

}  // namespace whystall
