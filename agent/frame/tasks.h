// What is recorded about threads and processes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/shares.h"
#include "base/time.h"
#include "frame/ids.h"

namespace whystall {

// See ws_wait_kind in whystall/sched.h, which has the same order.
enum class WaitKind : std::uint8_t {
  read,
  fault,
  metadata,
  change,
  write,
  sync,
  channel,
  thread,
  thread_exit,
  stranger,
  unanswered,
  socket,
  timer,
  memory,
  other,
};

enum class WaitGroup : std::uint8_t { file_input, file_output, channel, rest, not_known };

constexpr WaitGroup group_of(WaitKind kind) {
  switch (kind) {
    case WaitKind::read:
    case WaitKind::fault:
    case WaitKind::metadata:
      return WaitGroup::file_input;
    case WaitKind::change:
    case WaitKind::write:
    case WaitKind::sync:
      return WaitGroup::file_output;
    case WaitKind::channel:
    case WaitKind::thread:
    case WaitKind::thread_exit:
    case WaitKind::stranger:
    case WaitKind::unanswered:
      return WaitGroup::channel;
    case WaitKind::socket:
    case WaitKind::timer:
    case WaitKind::memory:
    case WaitKind::other:
      return WaitGroup::rest;
  }
  return WaitGroup::not_known;
}

constexpr bool is_known(WaitKind kind) { return group_of(kind) != WaitGroup::not_known; }
constexpr bool is_file_output(WaitKind kind) { return group_of(kind) == WaitGroup::file_output; }
constexpr bool is_file_wait(WaitKind kind) {
  return group_of(kind) == WaitGroup::file_input || is_file_output(kind);
}
constexpr bool is_channel_wait(WaitKind kind) { return group_of(kind) == WaitGroup::channel; }

// The bit of a call site that marks a wait in an event loop.
inline constexpr std::uint32_t kEventsSite = 1;

// In who ended a wait on a socket, it marks a process that was not watched.
inline constexpr std::uint32_t kStrangerBit = 1 << 29;

// See ws_mark in whystall/sched.h.
enum class Mark : std::uint8_t {
  gil = 1,
  sends = 2,
  small_write = 4,
  file_lock = 8,
  name_lookup = 16
};

// The sleeps of one kind within a slice.
struct Wait {
  WaitKind kind = WaitKind::other;
  std::uint32_t who = 0;     // the filesystem, or the thread or the stranger that ended the sleep
  std::uint32_t detail = 0;  // the disk, or the call site
  std::uint32_t count = 0;
  Nanos slept = 0;
  Nanos longest = 0;
  Nanos delay = 0;  // waiting for a CPU afterwards
  std::optional<std::uint8_t> marks;
  std::optional<std::uint32_t> place;  // its Python stack, as a number that samples share

  bool has(Mark mark) const { return (marks.value_or(0) & static_cast<std::uint8_t>(mark)) != 0; }
  std::uint32_t site() const { return detail & ~kEventsSite; }

  // A long one, which is recorded as a wait for the sake of its place.
  bool is_preemption() const { return kind == WaitKind::other && slept == 0 && count == 0; }

  // It creates, empties or removes a file before much is written, so its mark says nothing yet.
  bool precedes_writes() const { return kind == WaitKind::change && has(Mark::small_write); }

  // The watched thread that ended it, or 0.
  Tid waker() const {
    const bool has_one = kind == WaitKind::thread || kind == WaitKind::thread_exit ||
                         (kind == WaitKind::socket && (who & kStrangerBit) == 0);
    return has_one ? who : 0;
  }

  // The process that ended it, if that was not watched, or else 0.
  Pid stranger() const {
    if (kind == WaitKind::socket && (who & kStrangerBit) != 0) return who ^ kStrangerBit;
    return kind == WaitKind::stranger ? who : 0;
  }

  // In an event loop, and not ended by another task: it may have been for a socket.
  bool awaits_events() const {
    return (kind == WaitKind::channel || kind == WaitKind::unanswered) &&
           (detail & kEventsSite) != 0;
  }
};
FIELDS(Wait, 7, Stored<&T::kind>, Stored<&T::who>, Stored<&T::detail>, Stored<&T::count>,
       Stored<&T::slept>, Stored<&T::longest>, Stored<&T::delay>, Stored<&T::marks>,
       Stored<&T::place>)

// How one thread spent a stretch of time. The order within it is not known.
struct Slice {
  Tid tid = 0;
  Nanos start = 0;
  Nanos end = 0;
  Nanos ran = 0;
  Nanos preempted = 0;
  std::vector<Wait> waits;
};
FIELDS(Slice, 6, Stored<&T::tid>, Stored<&T::start>, Stored<&T::end>, Stored<&T::ran>,
       Stored<&T::preempted>, Stored<&T::waits>)

struct ThreadSample {
  Tid tid = 0;
  Pid pid = 0;
  Pid parent_pid = 0;
  Tid parent_tid = 0;  // the thread that forked the process
  std::string name;
  Nanos started = 0;
  Nanos exited = 0;     // 0 while it lives
  bool forked = false;  // no exec since the fork
  std::uint32_t exec_count = 0;
  std::uint64_t read_chars = 0;
  std::optional<bool> outside;        // of no job: it is watched only since a job waits for it
  std::optional<Nanos> asleep_since;  // if it was asleep when watching began
  std::uint64_t thread_pointer = 0;   // which leads to its Python stack
  UserId user = 0;                    // see ProcessFacts
  std::uint32_t share = 0;            // the kernel's slot for what its job may use

  bool is_outsider() const { return outside.value_or(false); }
};
FIELDS(ThreadSample, 10, Stored<&T::tid>, Stored<&T::pid>, Stored<&T::parent_pid>,
       Stored<&T::parent_tid>, Stored<&T::name>, Stored<&T::started>, Stored<&T::exited>,
       Stored<&T::forked>, Stored<&T::exec_count>, Stored<&T::read_chars>, Stored<&T::outside>,
       Stored<&T::asleep_since>, Unstored<&T::thread_pointer>, Unstored<&T::user>,
       Unstored<&T::share>)

// What Python's multiprocessing module started a process as, by its command line.
enum class Launch : std::uint8_t { plain, spawn, forkserver };

constexpr bool is_known(Launch value) {
  switch (value) {
    case Launch::plain:
    case Launch::spawn:
    case Launch::forkserver:
      return true;
  }
  return false;
}

// Paths within each controller's hierarchy. They are all the same on cgroup v2.
struct CgroupPaths {
  std::string cpu;
  std::string memory;
  std::string io;
  std::string unified;

  bool operator==(const CgroupPaths&) const = default;
};
FIELDS(CgroupPaths, 4, Stored<&T::cpu>, Stored<&T::memory>, Stored<&T::io>, Stored<&T::unified>)

struct Pod {
  std::string namespace_name;
  std::string name;
  std::string container;
  std::optional<std::string> controller;  // the Job, JobSet or PyTorchJob that made it
  std::optional<std::uint32_t> index;     // within an indexed Job

  bool operator==(const Pod&) const = default;
};
FIELDS(Pod, 3, Stored<&T::namespace_name>, Stored<&T::name>, Stored<&T::container>,
       Stored<&T::controller>, Stored<&T::index>)

struct ProcessFacts {
  std::string command;  // the script or program alone, since arguments may hold secrets
  Launch launch = Launch::plain;
  std::map<std::string, std::string> environment;  // only the keys that identify a job
  std::string job_key;                             // the value of the configured key
  CgroupPaths cgroups;
  Pod pod;
  std::vector<std::uint32_t> cpus;  // where it may run
  bool holds_gpu = false;
  std::optional<UserId> user;  // its real ID, or else that of who made its user namespace
  std::optional<MountNamespace> mount_namespace;
  std::optional<Netns> network_namespace;  // its inode, even for the host's
  std::optional<std::string> user_name;
  std::optional<std::string> slurm_job;  // from Slurm's own process, where cgroups have no number

  bool operator==(const ProcessFacts&) const = default;
};
FIELDS(ProcessFacts, 8, Stored<&T::command>, Stored<&T::launch>, Stored<&T::environment>,
       Stored<&T::job_key>, Stored<&T::cgroups>, Stored<&T::pod>, Stored<&T::cpus>,
       Stored<&T::holds_gpu>, Stored<&T::user>, Stored<&T::mount_namespace>,
       Stored<&T::network_namespace>, Stored<&T::user_name>, Stored<&T::slurm_job>)

}  // namespace whystall
