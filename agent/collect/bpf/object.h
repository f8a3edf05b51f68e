// Ownership of libbpf's objects. Closing them detaches and unloads, so nothing outlives the
// process.
#pragma once

#include <bpf/libbpf.h>

#include <cerrno>
#include <memory>
#include <string>
#include <vector>

#include "base/owned.h"
#include "base/result.h"
#include "collect/bpf/loaded_programs.h"
#include "host/namespaces.h"

namespace whystall {

template <typename Generated>
void destroy_skeleton(Generated* skeleton) {
  stop_following_programs(skeleton->obj);
  Generated::destroy(skeleton);
}

template <typename Generated>
using Skeleton = Owned<Generated, destroy_skeleton<Generated>>;
using Link = Owned<bpf_link, bpf_link__destroy>;

// Sends libbpf's messages, the verifier's among them, to the debug log.
void capture_libbpf_log();

Failure load_failure(int error_number);

// `prepare` sets constants and turns programs off.
template <typename Generated, typename Prepare>
Result<Skeleton<Generated>> load_skeleton(Prepare prepare) {
  capture_libbpf_log();
  Skeleton<Generated> skeleton(Generated::open());
  if (!skeleton) return load_failure(errno);
  if constexpr (requires { skeleton->rodata->pid_namespace; })
    skeleton->rodata->pid_namespace = private_pid_namespace();
  prepare(*skeleton);
  if (const int error = Generated::load(skeleton.get())) return load_failure(-error);
  std::span<const ws_meter> meters;
  if constexpr (requires { skeleton->bss->meters; }) meters = skeleton->bss->meters;
  follow_programs(skeleton->obj, meters);
  return skeleton;
}

std::vector<bpf_program*> programs_of(const bpf_object* object);

// For a program that is on no hook.
Result<> run_once(const bpf_program* program);

// Programs that are attached and detached together, since each hook costs even when idle.
class Hooks {
 public:
  Hooks() = default;
  explicit Hooks(std::vector<bpf_program*> programs) : programs_(std::move(programs)) {}

  Result<> set_attached(bool wanted);
  bool attached() const { return !links_.empty(); }

 private:
  std::vector<bpf_program*> programs_;
  std::vector<Link> links_;
};

class Iterator {
 public:
  static Result<Iterator> attach(bpf_program* program);

  // Walks the kernel's objects once, and returns what the program wrote.
  Result<std::string> run() const;

 private:
  Link link_;
};

}  // namespace whystall
