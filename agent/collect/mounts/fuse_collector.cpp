#include "collect/mounts/fuse_collector.h"

#include "base/text.h"
#include "collect/bpf/maps.h"
#include "collect/sched/sched_collector.h"
#include "whystall/mounts.h"

#include "fuse.skel.h"

namespace whystall {
namespace {

// By opcode from 1, which is stable ABI. A dash is a number that was never used.
constexpr std::string_view kOperations =
    "LOOKUP FORGET GETATTR SETATTR READLINK SYMLINK - MKNOD MKDIR UNLINK RMDIR RENAME LINK OPEN "
    "READ WRITE STATFS RELEASE - FSYNC SETXATTR GETXATTR LISTXATTR REMOVEXATTR FLUSH INIT OPENDIR "
    "READDIR RELEASEDIR FSYNCDIR GETLK SETLK SETLKW ACCESS CREATE INTERRUPT BMAP DESTROY IOCTL "
    "POLL "
    "NOTIFY_REPLY BATCH_FORGET FALLOCATE READDIRPLUS RENAME2 LSEEK COPY_FILE_RANGE SETUPMAPPING "
    "REMOVEMAPPING SYNCFS TMPFILE STATX";

std::string operation_name(std::uint32_t opcode) {
  static const auto names = split(kOperations);
  const bool is_known = opcode >= 1 && opcode <= names.size() && names[opcode - 1] != "-";
  return is_known ? std::string(names[opcode - 1]) : std::to_string(opcode);
}

}  // namespace

struct FuseCollector::Programs {
  Skeleton<fuse_bpf> bpf;
};

StartedCollector start_fuse(CollectorSetup& setup) {
  auto bpf = load_skeleton<fuse_bpf>(
      [&](fuse_bpf& opened) { share_map(watched_threads(setup.others), opened.maps.threads); });
  if (!bpf) return Failure(bpf.error());
  std::unique_ptr<FuseCollector> collector(
      new FuseCollector(std::make_unique<FuseCollector::Programs>(std::move(*bpf))));
  return collector->hooks_.set_attached(true).map([&] { return std::move(collector); });
}

FuseCollector::FuseCollector(std::unique_ptr<Programs> programs)
    : programs_(std::move(programs)), hooks_(programs_of(programs_->bpf->obj)) {}

FuseCollector::~FuseCollector() = default;

Result<> FuseCollector::collect(Frame& frame) {
  frame.node.lost_events += programs_->bpf->bss->lost_events;
  return prune_map<ws_fuse_key, ws_histogram>(
      programs_->bpf->maps.requests, [&](const ws_fuse_key& raw_key, const ws_histogram& raw) {
        const FuseKey key{raw_key.filesystem, operation_name(raw_key.opcode)};
        Histogram latencies = Histogram::from_kernel(raw);
        if (idle_.has_expired(key, latencies.count(), frame.time)) return false;
        frame.node.remote.fuse[key] = std::move(latencies);
        return true;
      });
}

}  // namespace whystall
