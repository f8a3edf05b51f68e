#pragma once

#include <memory>
#include <set>

#include "collect/bpf/object.h"
#include "frame/frame.h"

namespace whystall {

// Runs bpf/sched.bpf.c. Its hooks are attached only while there is a thread to watch.
class SchedCollector {
 public:
  static Result<std::unique_ptr<SchedCollector>> start();
  ~SchedCollector();

  // Watches these processes and their descendants, present and future, from the next collect().
  Result<> watch(const std::set<Pid>& roots);

  // Stops watching these, but not their descendants, from the next collect().
  void release(const std::set<Pid>& processes);
  Result<> collect(Frame& frame);

  // The process that last answered for each filesystem through /dev/fuse.
  Result<std::map<DeviceId, Pid>> fuse_daemons() const;
  void forget_daemon(DeviceId filesystem);

  bool is_adopting() const { return adoption_passes_ > 0; }
  const bpf_map* threads() const;

  // The hooks that name the file behind a fault and the disk behind a mount.
  Result<> trace_io(bool on) { return io_hooks_.set_attached(on && hooks_.attached()); }

  // Readable when the ring buffer is filling up, and drain() should not wait for the next tick.
  int filling_descriptor() const;
  void drain();

 private:
  struct Programs;
  explicit SchedCollector(std::unique_ptr<Programs> programs);

  Result<> read_file_waits(NodeCounters& into);

  std::unique_ptr<Programs> programs_;
  Hooks hooks_;
  Hooks io_hooks_;
  Frame pending_;
  int adoption_passes_ = 0;
};

}  // namespace whystall
