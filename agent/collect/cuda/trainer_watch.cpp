#include "collect/cuda/trainer_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/files.h"
#include "base/maps.h"
#include "base/text.h"
#include "collect/cuda/process_probes.h"
#include "collect/python/process_memory.h"

namespace whystall {
namespace {

static_assert(kCopyDirections.size() == WS_COPY_DIRECTIONS &&
              kCollectives.size() == WS_COLLECTIVES);

// As is_on_stack() in bpf/cuda/call_sites.h.
bool is_on_stack(const ProcessMemory& memory, const ws_open_call& call) {
  std::array<__u64, WS_RETURN_ADDRESS_WORDS> words{};
  return memory.read(call.stack_pointer + sizeof(__u64) - sizeof(words), words.data(),
                     sizeof(words)) &&
         std::ranges::any_of(
             words, [&](__u64 word) { return ws_is_same_address(word, call.return_address); });
}

// The last two words of the file are a sleeping thread's stack pointer and its next instruction.
bool sleeps_above(const ProbedProcess& process, Tid tid, const ws_open_call& call) {
  const std::string text = read_or_empty(process.path("task/" + std::to_string(tid) + "/syscall"));
  const auto words = split(text);
  return words.size() >= 3 &&
         std::strtoull(words[words.size() - 2].data(), nullptr, 16) > call.stack_pointer;
}

struct OpenCalls {
  LeftCalls left;
  bool has_untimed = false;  // that is still going on
};

// A thread that has left a call by an exception or a jump may never pass a probe again, and one
// whose call is not timed passes none as it returns.
OpenCalls review_open_calls(const ProbedProcess& process, const std::vector<Tid>& callers,
                            const LeftCalls& known) {
  OpenCalls calls;
  for (const Tid tid : callers) {
    ws_cuda_thread raw{};
    if (bpf_map_lookup_elem(bpf_map__fd(process.kit->callers), &tid, &raw) != 0 ||
        raw.call.return_address == 0)
      continue;
    const auto is_in_call = [&] {
      const auto memory = ProcessMemory::open(process.pid);
      return memory && is_on_stack(*memory, raw.call) && !sleeps_above(process, tid, raw.call);
    };
    if (raw.call.began_ns == 0) {
      calls.has_untimed = calls.has_untimed || (process.kit->times_calls && is_in_call());
    } else if (value_in(known, tid) == raw.call.began_ns || !is_in_call()) {
      calls.left[tid] = raw.call.began_ns;
    }
  }
  return calls;
}

}  // namespace

TrainerWatch::TrainerWatch(std::shared_ptr<const ProbedProcess> process)
    : process_(std::move(process)),
      thread_([process = process_, findings = findings_,
               probes = std::make_shared<ProcessProbes>(process_)] {
        const Nanos rest = probes->refresh();
        const Findings before = findings.with([](const Findings& found) { return found; });
        OpenCalls calls = review_open_calls(*process, before.callers, before.left_calls);
        findings.with([&](Findings& found) {
          found.probes = probes->state();
          found.found_at = monotonic_now();
          found.left_calls = std::move(calls.left);
          if (calls.has_untimed) found.in_untimed_call_at = found.found_at;
        });
        return rest;
      }) {}

CudaProbes TrainerWatch::probes(Nanos now) const {
  Nanos in_untimed_call_at = 0;
  CudaProbes probes = findings_.with([&](const Findings& found) {
    in_untimed_call_at = found.in_untimed_call_at;
    return found.found_at != 0 && now < found.found_at + kOverdue
               ? found.probes
               : CudaProbes{.obstacle = "its libraries could not be read in time"};
  });
  if (probes.timed) {
    const auto untimed_at = std::atomic_ref(process_->shared().untimed_at_ns).load();
    probes.all_timed_since = std::max(
        {probes.all_timed_since.value_or(0), static_cast<Nanos>(untimed_at), in_untimed_call_at});
  }
  return probes;
}

CudaCounters TrainerWatch::counters_of(Tid tid, const ws_cuda_thread& raw, Nanos now) {
  Times& times = times_[tid];
  std::ranges::copy(raw.times, times.begin());
  const auto left =
      findings_.with([&](const Findings& found) { return value_in(found.left_calls, tid); });
  if (raw.call.began_ns != 0 && raw.call.began_ns != left && raw.time < times.size())
    times[raw.time] += std::max<Nanos>(now - static_cast<Nanos>(raw.call.began_ns), 0);
  // A call that was counted while in progress may never return, and a total must not fall.
  std::ranges::transform(times, value_in(earlier_times_, tid), times.begin(), std::ranges::max);

  const auto to_calls = [](const ws_calls& calls) { return Calls{calls.count, calls.bytes}; };
  CudaCounters counters{.pid = raw.pid,
                        .file_reads = to_calls(raw.file_reads),
                        .syncs = raw.syncs,
                        .serial_bytes = raw.serial_bytes,
                        .staged_bytes = raw.staged_bytes,
                        .awaited_bytes = raw.awaited_bytes,
                        .copying = times[WS_TIME_COPYING] + times[WS_TIME_COPYING_DRAINED],
                        .copying_drained = times[WS_TIME_COPYING_DRAINED],
                        .syncing = times[WS_TIME_SYNCING],
                        .reading_files = times[WS_TIME_READING]};
  std::ranges::transform(raw.copies, counters.copies.begin(), to_calls);
  std::ranges::transform(raw.collectives, counters.collectives.begin(), to_calls);
  return counters;
}

void TrainerWatch::end_tick(std::size_t most_threads) {
  earlier_times_ = std::exchange(times_, {});
  std::atomic_ref(process_->shared().room_for_threads) =
      static_cast<__s32>(most_threads) - static_cast<__s32>(earlier_times_.size());
  findings_.with([&](Findings& found) {
    found.callers.clear();
    for (const auto& [tid, times] : earlier_times_) found.callers.push_back(tid);
  });
}

}  // namespace whystall
