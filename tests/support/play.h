// Scripts what threads do, and cuts it into frames as the collectors would.
#pragma once

#include <functional>
#include <stdexcept>

#include "stall/diagnosis.h"

namespace whystall {

inline constexpr DeviceId kDisk = device_id(259, 0);
inline constexpr DeviceId kLocal = device_id(259, 1);
inline constexpr DeviceId kRemote = device_id(0, 77);
inline constexpr DeviceId kFuse = device_id(0, 78);

inline Wait on_file(WaitKind kind, DeviceId filesystem, std::uint32_t count = 1) {
  return {.kind = kind, .who = filesystem, .count = count};
}
inline Wait ended_by(Tid waker, std::uint32_t site = 1) {
  return {.kind = WaitKind::thread, .who = waker, .detail = site, .count = 1};
}
inline Wait asleep(WaitKind kind, std::uint32_t site = 0) {
  return {.kind = kind, .detail = site, .count = 1};
}

inline Wait marked(Mark mark, Wait wait) {
  wait.marks = static_cast<std::uint8_t>(mark);
  return wait;
}

using PythonStack = std::vector<Function>;  // outermost first

// Times are milliseconds from the first frame.
class Play {
 public:
  static constexpr Nanos kOrigin = 1000 * kSecond;

  // Running totals of the node's counters after so many seconds.
  std::function<void(NodeCounters&, std::uint64_t seconds)> node = [](auto&, auto) {};

  // Adds whatever else a frame has.
  std::function<void(Frame&, int second)> finish_frame = [](auto&, auto) {};

  ProcessFacts& process(Pid pid, Pid parent, std::string name, bool forked = false) {
    threads_[pid] = {pid, pid, parent, parent, std::move(name), pid, 0, forked, 0, 0};
    return facts_[pid] = {.command = "train.py",
                          .cgroups = {"/job", "/job", "/job", "/job"},
                          .cpus = {0, 1, 2, 3}};
  }
  void thread(Tid tid, Pid pid, std::string name) {
    threads_[tid] = threads_.at(pid);
    threads_[tid].tid = tid;
    threads_[tid].name = std::move(name);
  }
  ThreadSample& sample(Tid tid) { return threads_.at(tid); }
  static Nanos at(int ms) { return kOrigin + ms * kMillisecond; }

  void run(Tid tid, int from, int to) { add(tid, from, to).ran = at(to) - at(from); }
  void preempt(Tid tid, int from, int to) { add(tid, from, to).preempted = at(to) - at(from); }
  void wait(Tid tid, int from, int to, Wait wait) {
    wait.slept = at(to) - at(from);
    wait.longest = wait.slept / wait.count;
    add(tid, from, to).waits = {wait};
  }

  // The same within Python code, with the samples that the collector would take.
  void run(Tid tid, int from, int to, const PythonStack& stack, bool collects_garbage = false) {
    run(tid, from, to);
    for (int ms = from + 1; ms <= to; ++ms) {
      samples_.push_back(
          {{.tid = tid, .time = at(ms), .ran = kMillisecond, .collects_garbage = collects_garbage},
           stack});
    }
  }
  void wait(Tid tid, int from, int to, Wait sleep, const PythonStack& stack) {
    sleep.place = places_.try_emplace(stack, places_.size() + 1).first->second;
    wait(tid, from, to, sleep);
    const WaitKind kind = is_channel_wait(sleep.kind) ? WaitKind::channel : sleep.kind;
    samples_.push_back(
        {{.tid = tid, .time = at(from), .sleep = kind, .place = *sleep.place}, stack});
  }

  // It wakes another thread from there.
  void wake(Tid tid, int ms, const PythonStack& stack) {
    const std::uint32_t place = places_.try_emplace(stack, places_.size() + 1).first->second;
    samples_.push_back({{.tid = tid, .time = at(ms), .place = place}, stack});
  }

  // The frame of that second says what the thread waits for.
  void inspect(Tid tid, int second, Blocker blocker) {
    inspections_[second][tid] = {at(second * 1000 - 900), std::move(blocker)};
  }

  void preempt(Tid tid, int from, int to, const PythonStack& stack) {
    wait(tid, from, to, {.count = 1}, stack);
    Wait& preemption = slices_.back().waits[0];
    preemption = {.delay = preemption.slept, .place = preemption.place};
    samples_.back().first.sleep.reset();
  }

  // A slice of 100 ms in which running and short waits alternate.
  void alternate(Tid tid, int from, int run_ms, Wait short_wait) {
    short_wait.count = static_cast<std::uint32_t>(100 - run_ms);
    wait(tid, from, from + 100 - run_ms, short_wait);
    slices_.back().end = at(from + 100);
    slices_.back().ran = run_ms * kMillisecond;
  }

  // Calls script(start) for every step of 100 ms in the first `seconds`.
  static void each_step(int seconds, const std::function<void(int)>& script) {
    for (int start = 0; start < seconds * 1000; start += 100) script(start);
  }

  Frame frame(int second) const {
    Frame frame{.time = at(second * 1000), .processes = facts_};
    const auto is_due = [&](Nanos time) {
      return time > frame.time - kSecond && time <= frame.time;
    };
    for (auto [tid, thread] : threads_) {
      if (thread.started > frame.time || (thread.exited && thread.exited <= frame.time - kSecond)) {
        continue;
      }
      if (!is_due(thread.exited)) thread.exited = 0;
      frame.threads.push_back(thread);
    }
    for (const Slice& slice : slices_) {
      if (is_due(slice.end)) frame.slices.push_back(slice);
      if (slice.start < frame.time && slice.end > frame.time) {
        frame.unfinished.push_back(cut(slice, frame.time));
      }
    }
    if (!samples_.empty()) frame.stacks = stacks_where(is_due);
    if (inspections_.contains(second)) frame.stacks->inspections = inspections_.at(second);
    frame.mounts = {{kLocal, {"/data", "ext4", kDisk}},
                    {kRemote, {"/lustre", "lustre", 0}},
                    {kFuse, {"/s3", "fuse.rclone", 0}}};
    frame.node.disks[kDisk].name = "nvme0n1";
    node(frame.node, static_cast<std::uint64_t>(second));
    for (const CollectorInfo& collector : kCollectors) {
      frame.collectors.push_back({std::string(collector.name), CollectorState::active, {}, {}});
    }
    finish_frame(frame, second);
    return frame;
  }

  Report report(int seconds = 4) const {
    Diagnosis diagnosis;
    for (int second = 0; second <= seconds; ++second) diagnosis.add(frame(second));
    return diagnosis.finish();
  }

 private:
  Slice& add(Tid tid, int from, int to) {
    return slices_.emplace_back(Slice{.tid = tid, .start = at(from), .end = at(to)});
  }

  Stacks stacks_where(const std::function<bool(Nanos)>& is_due) const {
    Stacks stacks;
    StackBuilder builder(stacks);
    auto& passes = stacks.passes.emplace();
    for (auto [sample, stack] : samples_) {
      stacks.read.insert(threads_.at(sample.tid).pid);
      stacks.clocked.insert(sample.tid);
      if (!is_due(sample.time)) continue;
      for (const Function& function : stack)
        sample.call = builder.add(Call{sample.call, builder.add(function), 1});
      stacks.samples.push_back(sample);
      if (sample.place != 0)
        passes[sample.tid].push_back({sample.time, sample.place, sample.sleep});
    }
    return stacks;
  }

  static Slice cut(Slice slice, Nanos now) {
    const Nanos length = now - slice.start;
    slice.end = now;
    slice.ran = std::min(slice.ran, length);
    slice.preempted = std::min(slice.preempted, length);
    for (Wait& wait : slice.waits) {
      wait.slept = wait.longest = length;
      if (is_channel_wait(wait.kind))
        wait = {WaitKind::channel, 0, wait.detail, 1, length, length, 0, wait.marks, wait.place};
    }
    return slice;
  }

  std::map<Tid, ThreadSample> threads_;
  std::map<Pid, ProcessFacts> facts_;
  std::vector<Slice> slices_;
  std::vector<std::pair<StackSample, PythonStack>> samples_;
  std::map<PythonStack, std::uint32_t> places_;
  std::map<int, std::map<Tid, Inspection>> inspections_;
};

inline Function own(std::string name, bool is_generator = false) {
  return {"/home/job/train.py", std::move(name), is_generator};
}
inline Function next_batch() {
  return {"torch/utils/data/dataloader.py", "_BaseDataLoaderIter.__next__"};
}
inline Function module_call() { return {"torch/nn/modules/module.py", "Module._call_impl"}; }
inline Function torch_save() { return {"torch/serialization.py", "save"}; }
inline Function decode() { return {"PIL/ImageFile.py", "ImageFile.load"}; }
inline PythonStack forward() { return {own("main"), module_call(), own("Net.forward")}; }

inline PythonStack in_loader() { return {own("main"), next_batch()}; }
inline PythonStack in_backward() { return {own("main"), {"torch/_tensor.py", "Tensor.backward"}}; }
inline PythonStack in_worker(const std::string& name) {
  return {{"torch/utils/data/_utils/worker.py", "_worker_loop"}, own(name)};
}

inline constexpr Pid kTrainer = 100;
inline constexpr Pid kWorker = 200;

inline Play lone_trainer() {
  Play play;
  play.process(kTrainer, 1, "python");
  return play;
}

inline Play trainer_with_worker() {
  Play play = lone_trainer();
  play.process(kWorker, kTrainer, "pt_data_worker", true);
  return play;
}

inline JobReport only_job(const Play& play, int seconds = 4) {
  const Report report = play.report(seconds);
  if (report.jobs.size() != 1) throw std::logic_error("there is not just one job");
  return report.jobs[0];
}

// A trainer that waits 60 ms of every 100 for one worker. The caller scripts the worker.
inline Play starved_trainer() {
  Play play = trainer_with_worker();
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 40);
    play.wait(kTrainer, t + 40, t + 100, ended_by(kWorker));
  });
  return play;
}

inline Play starved_by(Wait wait) {
  Play play = starved_trainer();
  Play::each_step(4, [&](int t) { play.wait(kWorker, t, t + 100, wait); });
  return play;
}

}  // namespace whystall
