#include "collect/python/raw_stacks.h"

#include <cstring>

namespace whystall {
namespace {

// In one tick, of one process.
constexpr std::size_t kMostNewCode = 1024;

CodeKey key_of(const RawStack& stack, const ws_python_frame& frame) {
  return {frame.code, frame.fingerprint, stack.head.serial};
}

// Most of a thread's stack is as it was in its last sample, and need not be looked up again.
std::size_t frames_in_common(const RawStack& stack, const RawStack* last) {
  if (!last || last->head.serial != stack.head.serial) return 0;
  const auto same = [](const ws_python_frame& a, const ws_python_frame& b) {
    return a.code == b.code && a.fingerprint == b.fingerprint && a.instruction == b.instruction;
  };
  return static_cast<std::size_t>(std::ranges::mismatch(stack.frames, last->frames, same).in1 -
                                  stack.frames.begin());
}

// Python frees a module's own code as soon as the import ends, which is mostly before the tick. So
// that imports are seen at all, such a stack is kept as far as the call that ran the module.
bool runs_modules(const Function& function) {
  return function.name == "_call_with_frames_removed" &&
         function.file.find("importlib") != std::string::npos;
}

std::optional<WaitKind> sleep_of(const ws_stack_head& head) {
  if ((head.flags & WS_STACK_SLEEPS) == 0) return std::nullopt;
  return static_cast<WaitKind>(std::min<__u32>(head.sleep, WS_WAIT_OTHER));
}

StackSample to_sample(const RawStack& stack, CallId call) {
  const ws_stack_head& head = stack.head;
  return {.tid = head.tid,
          .time = static_cast<Nanos>(head.time_ns),
          .call = call,
          .ran = head.ran_ns,
          .sleep = sleep_of(head),
          .place = head.place,
          .collects_garbage = stack.has(WS_STACK_COLLECTS_GARBAGE),
          .is_cut = stack.has(WS_STACK_IS_CUT)};
}

class StackNamer {
 public:
  StackNamer(CodeCache& cache, Stacks& stacks) : cache_(cache), stacks_(stacks), builder_(stacks) {}

  void add(const RawStack& stack) {
    Named& last = last_of_thread_[stack.head.tid];
    const std::size_t shared = std::min(frames_in_common(stack, last.stack), last.calls.size());
    if (!look_up(stack, shared, shared == 0 ? 0 : last.calls[shared - 1])) return;
    last.stack = &stack;
    last.calls.resize(shared);
    for (const PythonCode* code : codes_) {
      const std::int32_t instruction = stack.frames[last.calls.size()].instruction;
      last.calls.push_back(
          builder_.add(Call{last.innermost(), index_of(*code), code->lines.line_at(instruction)}));
    }
    stacks_.samples.push_back(to_sample(stack, last.innermost()));
  }

 private:
  struct Named {
    const RawStack* stack = nullptr;
    std::vector<CallId> calls;

    CallId innermost() const { return calls.empty() ? 0 : calls.back(); }
  };

  // Puts the code of the frames from `first` on into codes_. Returns whether the stack is usable.
  bool look_up(const RawStack& stack, std::size_t first, CallId caller) {
    codes_.clear();
    for (const ws_python_frame& frame : std::span(stack.frames).subspan(first)) {
      const PythonCode* code = cache_.find(key_of(stack, frame));
      if (!code && !codes_.empty()) return runs_modules(codes_.back()->function);
      if (!code)
        return caller != 0 && runs_modules(stacks_.functions[stacks_.calls[caller - 1].function]);
      codes_.push_back(code);
    }
    return true;
  }

  std::uint32_t index_of(const PythonCode& code) {
    const auto [entry, is_new] = indexes_.try_emplace(&code);
    if (is_new) entry->second = builder_.add(code.function);
    return entry->second;
  }

  CodeCache& cache_;
  Stacks& stacks_;
  StackBuilder builder_;
  std::map<Tid, Named> last_of_thread_;
  std::unordered_map<const PythonCode*, std::uint32_t> indexes_;
  std::vector<const PythonCode*> codes_;
};

}  // namespace

void RawStacks::add(std::string_view record) {
  if (record.size() < sizeof(ws_stack_head)) return;
  ws_stack_head head{};
  std::memcpy(&head, record.data(), sizeof(head));
  if (head.type == WS_RECORD_PASS)
    return passes_[head.tid].push_back(
        {static_cast<Nanos>(head.time_ns), head.place, sleep_of(head)});
  RawStack& stack = stacks_.emplace_back(head);
  stack.frames.resize((record.size() - sizeof(stack.head)) / sizeof(ws_python_frame));
  for (ws_python_frame& frame : stack.frames) {
    std::memcpy(&frame, record.data() + record.size() - sizeof(frame), sizeof(frame));
    record.remove_suffix(sizeof(frame));
  }
}

std::map<std::uint32_t, std::set<CodeKey>> unknown_code_in(const std::vector<RawStack>& raw,
                                                           CodeCache& cache) {
  std::map<std::uint32_t, std::set<CodeKey>> unknown;
  std::map<Tid, const RawStack*> last_of_thread;
  for (const RawStack& stack : raw) {
    const RawStack* last = std::exchange(last_of_thread[stack.head.tid], &stack);
    for (const auto& frame : std::span(stack.frames).subspan(frames_in_common(stack, last))) {
      const CodeKey key = key_of(stack, frame);
      if (!cache.find(key) && unknown[key.serial].size() < kMostNewCode)
        unknown[key.serial].insert(key);
    }
  }
  return unknown;
}

void name_stacks(const std::vector<RawStack>& raw, CodeCache& cache, Stacks& stacks) {
  StackNamer namer(cache, stacks);
  for (const RawStack& stack : raw) {
    if (!stack.has(WS_STACK_IS_BROKEN)) namer.add(stack);
  }
}

}  // namespace whystall
