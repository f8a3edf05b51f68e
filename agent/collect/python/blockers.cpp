#include "collect/python/blockers.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "base/time_namespace.h"
#include "host/invocation.h"

namespace whystall {
namespace {

constexpr std::size_t kMostHolders = 4;
// The search for a pipe's other end looks at no more descriptors than this.
constexpr std::size_t kMostDescriptors = 100'000;

std::string link_at(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

class BlockerFinder {
 public:
  BlockerFinder(const HostDirectories& directories, const ProcessMemory& memory, Pid pid,
                const SystemCall& call, bool is_trainer)
      : directories_(directories),
        memory_(memory),
        pid_(pid),
        call_(call),
        is_trainer_(is_trainer) {}

  Blocker find() const {
    using Kind = Blocker::Kind;
    const auto& arguments = call_.arguments;
    switch (call_.number) {
      case SYS_futex:
        return {.kind = Kind::lock, .time_out = futex_time_out()};
      case SYS_flock:
      case SYS_fcntl:
        return on_file_lock();
      case SYS_read:
      case SYS_readv:
        return on_pipe(Kind::empty_pipe);
      case SYS_write:
      case SYS_writev:
        return on_pipe(Kind::full_pipe);
      case SYS_openat:
      case SYS_recvfrom:
      case SYS_recvmsg:
      case SYS_sendto:
      case SYS_sendmsg:
        return {};
      case SYS_wait4:
      case SYS_waitid:
        return {.kind = Kind::child};
      case SYS_nanosleep:
        return {.kind = Kind::clock, .time_out = time_left(arguments[0])};
      case SYS_clock_nanosleep:
        return {.kind = Kind::clock,
                .time_out = time_left(arguments[2], (arguments[1] & TIMER_ABSTIME) != 0,
                                      static_cast<clockid_t>(arguments[0]))};
      case SYS_pselect6:
#ifdef SYS_select
      case SYS_select:  // its microseconds pass for nanoseconds, which is less than a second off
#endif
        return {.kind = arguments[0] == 0 ? Kind::clock : Kind::other,
                .time_out = time_left(arguments[4])};
      case SYS_ppoll:
        return {.time_out = time_left(arguments[2])};
#ifdef SYS_poll
      case SYS_poll:
        return {.time_out = milliseconds(arguments[2])};
      case SYS_epoll_wait:
#endif
      case SYS_epoll_pwait:
        return {.time_out = milliseconds(arguments[3])};
      default:
        return {.time_out = 0};
    }
  }

 private:
  static std::optional<Nanos> milliseconds(std::uint64_t argument) {
    const auto count = static_cast<std::int32_t>(argument);
    return count < 0 ? std::nullopt : std::optional(count * kMillisecond);
  }

  // It may be in another time namespace than ours.
  Nanos its_time_on(clockid_t clock) const {
    if (clock == CLOCK_REALTIME) return unix_now();
    const ClockOffsets its =
        parse_clock_offsets(read_or_empty(directories_.of_process(pid_, "timens_offsets")));
    if (clock == CLOCK_BOOTTIME) return time_on(clock) - own_clock_offsets().boot + its.boot;
    return monotonic_now() + its.monotonic;
  }

  std::optional<Nanos> time_left(RemoteAddress address, bool is_absolute = false,
                                 clockid_t clock = CLOCK_MONOTONIC) const {
    if (address == 0) return std::nullopt;
    const auto time = memory_.at<timespec>(address);
    const Nanos now = is_absolute ? its_time_on(clock) : 0;
    constexpr Nanos kLatestSecond = INT64_MAX / kSecond - 1;
    return std::clamp<Nanos>(std::clamp<Nanos>(time.tv_sec, 0, kLatestSecond) * kSecond +
                                 std::clamp<Nanos>(time.tv_nsec, 0, kSecond) - now,
                             0, kAllTime.end);
  }

  std::optional<Nanos> futex_time_out() const {
    const auto operation = static_cast<int>(call_.arguments[1]);
    return time_left(call_.arguments[3], (operation & FUTEX_CMD_MASK) != FUTEX_WAIT,
                     (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC);
  }

  std::string its_link() const {
    return directories_.of_process(pid_, fmt::format("fd/{}", call_.arguments[0]));
  }

  void add_holder(Pid pid, Blocker& blocker) const {
    if (blocker.holders.size() >= kMostHolders) return;
    blocker.holders[pid] = trimmed(read_or_empty(directories_.of_process(pid, "comm")));
    (blocker.users ? *blocker.users : blocker.users.emplace())[pid] =
        real_user_of(pid, directories_);
  }

  Blocker on_file_lock() const {
    Blocker blocker{Blocker::Kind::file_lock, link_at(its_link())};
    for (const Pid pid :
         holders_of_awaited_locks(read_or_empty(directories_.proc + "/locks"), pid_))
      add_holder(pid, blocker);
    return blocker;
  }

  // No file's server is asked, since it may be dead. A link's mode
  // says which way its file is open.
  Blocker on_pipe(Blocker::Kind kind) const {
    Blocker blocker{kind, link_at(its_link())};
    struct statx own {};
    if (::statx(AT_FDCWD, its_link().c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &own) != 0 ||
        !S_ISFIFO(own.stx_mode)) {
      return {};
    }
    // Idle helpers read empty pipes all the time, and the search is costly.
    if (kind == Blocker::Kind::empty_pipe && !is_trainer_) return blocker;
    struct stat status {};
    const mode_t other_end = kind == Blocker::Kind::full_pipe ? S_IRUSR : S_IWUSR;
    std::size_t looked_at = 0;
    for (const DirectoryEntry& process : list_directory(directories_.proc)) {
      const auto pid = parse_number<Pid>(process.name);
      if (!pid || looked_at > kMostDescriptors) continue;
      const std::string folder = directories_.of_process(*pid, "fd/");
      for (const DirectoryEntry& descriptor : list_directory(folder)) {
        const std::string link = folder + descriptor.name;
        if (++looked_at <= kMostDescriptors && link_at(link) == blocker.object &&
            ::lstat(link.c_str(), &status) == 0 && (status.st_mode & other_end) != 0) {
          add_holder(*pid, blocker);
        }
      }
    }
    return blocker;
  }

  const HostDirectories& directories_;
  const ProcessMemory& memory_;
  Pid pid_;
  const SystemCall& call_;
  bool is_trainer_;
};

}  // namespace

std::optional<SystemCall> parse_system_call(std::string_view text) {
  const auto words = split(text);
  SystemCall call;
  if (words.size() <= call.arguments.size()) return std::nullopt;
  const auto number = parse_number<std::uint64_t>(words[0]);
  if (!number) return std::nullopt;
  call.number = *number;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const std::string_view word = words[i + 1];
    if (!word.starts_with("0x") ||
        std::from_chars(word.begin() + 2, word.end(), call.arguments[i], 16).ptr != word.end()) {
      return std::nullopt;
    }
  }
  return call;
}

// A holder's line is "1: FLOCK ADVISORY WRITE 812 ...". Its waiters' follow, with "->" added.
std::set<Pid> holders_of_awaited_locks(std::string_view text, Pid waiter) {
  constexpr std::size_t kPidColumn = 4;
  std::set<Pid> holders;
  std::optional<Pid> holder;
  for (const std::string_view line : lines_of(text)) {
    const auto words = split(line);
    const bool waits = words.size() > 1 && words[1] == "->";
    const std::size_t column = kPidColumn + (waits ? 1 : 0);
    const auto pid = column < words.size() ? parse_number<Pid>(words[column]) : std::nullopt;
    if (!waits) holder = pid;
    if (waits && pid == waiter && holder) holders.insert(*holder);
  }
  return holders;
}

std::optional<Blocker> find_blocker(const HostDirectories& directories, const ProcessMemory& memory,
                                    Pid pid, Tid tid, bool is_trainer) {
  const std::string stat =
      read_or_empty(directories.of_process(pid, fmt::format("task/{}/stat", tid)));
  const std::string_view state = std::string_view(stat).substr(stat.rfind(')') + 1);
  if (state.starts_with(" T") || state.starts_with(" t")) return Blocker{Blocker::Kind::stopped};
  const auto call = parse_system_call(
      read_or_empty(directories.of_process(pid, fmt::format("task/{}/syscall", tid))));
  if (!call) return std::nullopt;
  return BlockerFinder(directories, memory, pid, *call, is_trainer).find();
}

}  // namespace whystall
