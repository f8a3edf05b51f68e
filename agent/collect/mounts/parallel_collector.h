// Reads the client of a parallel filesystem, but only while a job waits on one of its mounts.
//
// The reading is on another thread, and is timed to end shortly before the next tick. While one
// hangs, no other is begun.
#pragma once

#include <fmt/core.h>

#include "base/background.h"
#include "collect/collector.h"

namespace whystall {

// `Reader` is a LustreReader or a GpfsReader. There is one for each filesystem's name.
template <typename Reader>
class ParallelCollector : public Collector {
 public:
  using Clients = std::map<DeviceId, typename Reader::Client>;

  struct Kind {
    std::string_view type;  // of its mounts
    std::optional<Clients> RemoteCounters::*table;
    Nanos pause;  // before each reading
    std::function<Reader(const std::string& name)> make_reader;
    std::function<Result<>()> check_present;
  };

  explicit ParallelCollector(Kind kind) : kind_(std::move(kind)) {}

  Status status() const override { return {pass_ ? Result<>() : kind_.check_present(), complete_}; }

  Result<> follow(const HookPlan& plan) override {
    is_wanted_ = plan.traces_io;
    return {};
  }

  Result<> collect(Frame& frame) override {
    std::erase_if(mounts_, [&](const auto& entry) { return entry.second.until < frame.time; });
    if (pass_ && !pass_->is_running()) {
      Pass pass = std::exchange(pass_, {})->take();
      complete_ = pass.complete;
      readers_ = std::move(pass.readers);
      took_ = pass.took;
      if (frame.time < due_ + kTooOld) add_to(frame, pass);
    } else if (pass_ && frame.time > due_ + kOverdue) {
      complete_ = fail(ErrorKind::failed,
                       fmt::format("the statistics of the {} client do not answer", kind_.type),
                       "look in the kernel log (dmesg)");
    }
    if (!pass_ && (!is_wanted_ || mounts_.empty())) {
      readers_.clear();
      complete_ = {};
    }
    return {};
  }

  void collect_for_jobs(const WatchedProcesses& /*processes*/, Frame& frame) override {
    for (const auto& [filesystem, mount] : frame.mounts) {
      if (mount.type == kind_.type && mount.disk == 0)
        mounts_[filesystem] = {mount.lustre_name, frame.time + kRemembered};
    }
    if (pass_ || !is_wanted_ || mounts_.empty() || !kind_.check_present()) return;
    Pass pass;
    std::set<std::string> new_names;
    for (const auto& [filesystem, mount] : mounts_) {
      if (pass.readers.insert(readers_.extract(mount.name)).inserted) continue;
      if (pass.readers.try_emplace(mount.name, kind_.make_reader(mount.name)).second)
        new_names.insert(mount.name);
    }
    const Nanos rest = rest_after(took_, kind_.pause + took_);
    due_ = frame.time + rest + took_;
    pass_.emplace([pass = std::move(pass), new_names, rest]() mutable {
      for (const std::string& name : new_names)
        pass.readers.at(name).read(monotonic_now(), unix_now());
      std::this_thread::sleep_for(std::chrono::nanoseconds(rest));
      pass.read();
      return std::move(pass);
    });
  }

 private:
  // A mount is named again every ten seconds while it is waited on.
  static constexpr Nanos kRemembered = 15 * kSecond;
  // A reading that hung for this long says nothing of the present.
  static constexpr Nanos kTooOld = 15 * kSecond;

  struct InUse {
    std::string name;
    Nanos until = 0;
  };

  struct Pass {
    std::map<std::string, Reader> readers;
    std::map<std::string, typename Reader::Client> clients;
    Result<> complete;
    Nanos took = 0;

    void read() {
      const Nanos start = monotonic_now();
      for (auto& [name, reader] : readers) {
        clients[name] = reader.read(monotonic_now(), unix_now());
        if (complete) complete = reader.complete();
      }
      took = monotonic_now() - start;
    }
  };

  void add_to(Frame& frame, const Pass& pass) const {
    for (const auto& [filesystem, mount] : mounts_) {
      const auto client = pass.clients.find(mount.name);
      if (client == pass.clients.end() || client->second.covered == 0) continue;
      auto& table = frame.node.remote.*kind_.table;
      (table ? *table : table.emplace())[filesystem] = client->second;
    }
  }

  Kind kind_;
  bool is_wanted_ = false;
  std::map<DeviceId, InUse> mounts_;
  std::map<std::string, Reader> readers_;  // between two passes
  std::optional<Detached<Pass>> pass_;
  Nanos due_ = 0;
  Nanos took_ = 0;
  Result<> complete_;
};

}  // namespace whystall
