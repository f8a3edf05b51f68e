#include "collect/python/sleeping_stacks.h"

#include <array>

namespace whystall {
namespace {

using ObjectWords = std::array<__u64, WS_CODE_WORDS>;

__u64 word_at(const ObjectWords& words, __u32 offset) {
  return ws_field(words.data(), WS_CODE_WORDS, offset);
}

// The innermost first, or none if a pointer leads nowhere.
std::vector<ws_python_frame> frames_from(const ProcessMemory& memory,
                                         const ws_interpreter& interpreter, RemoteAddress next) {
  const ws_python_layout& layout = interpreter.layout;
  std::vector<ws_python_frame> frames;
  ObjectWords frame{};
  ObjectWords code{};
  for (int steps = 0; next != 0 && steps < 2 * WS_STACK_FRAMES; ++steps) {
    if (!memory.read(next, frame.data(), layout.frame_size)) return {};
    next = word_at(frame, layout.frame_caller);
    const auto owner = static_cast<__u8>(word_at(frame, layout.frame_owner));
    if (layout.minor_version >= 11 && owner >= WS_FIRST_SHIM_OWNER) continue;

    const RemoteAddress address = word_at(frame, layout.frame_code) & ~__u64{WS_POINTER_TAGS};
    if (!memory.read(address, code.data(), layout.code_size) ||
        word_at(code, WS_OBJECT_TYPE) != interpreter.code_type) {
      return {};
    }
    const RemoteAddress name_hash_at = ws_name_hash_address(code.data(), &layout);
    frames.push_back(
        {address,
         ws_code_fingerprint(code.data(), &layout, name_hash_at != 0 ? memory.at(name_hash_at) : 0),
         static_cast<__s32>(
             ws_instruction(&layout, word_at(frame, layout.frame_instruction), address))});
  }
  return frames;
}

RemoteAddress top_frame_of(const ProcessMemory& memory, const ws_python_layout& layout,
                           RemoteAddress state) {
  const RemoteAddress frame = memory.at(state + layout.thread_frame);
  const bool has_cframe = layout.minor_version == 11 || layout.minor_version == 12;
  return has_cframe ? memory.at(frame + layout.cframe_frame) : frame;
}

}  // namespace

std::vector<RawStack> read_sleeping_stacks(const ProcessMemory& memory,
                                           const ws_interpreter& interpreter,
                                           const std::map<Tid, RemoteAddress>& threads, Nanos now) {
  std::vector<RawStack> stacks;
  RemoteAddress state = memory.at(interpreter.first_thread);
  for (int i = 0; state != 0 && i < WS_MOST_THREAD_STATES;
       ++i, state = memory.at(state + WS_THREAD_NEXT)) {
    const RemoteAddress id = memory.at(state + interpreter.layout.thread_id);
    const auto thread = std::ranges::find_if(
        threads, [&](const auto& entry) { return entry.second - id < WS_LARGEST_PTHREAD; });
    if (thread == threads.end() || stacks.size() == threads.size()) continue;
    auto frames = frames_from(memory, interpreter, top_frame_of(memory, interpreter.layout, state));
    if (frames.empty()) continue;
    const bool is_cut = frames.size() > WS_STACK_FRAMES;
    if (is_cut) frames.resize(WS_STACK_FRAMES);
    std::ranges::reverse(frames);
    stacks.push_back({{.flags = static_cast<__u8>(is_cut ? WS_STACK_IS_CUT : 0),
                       .tid = thread->first,
                       .serial = interpreter.serial,
                       .time_ns = static_cast<__u64>(now)},
                      std::move(frames)});
  }
  return stacks;
}

}  // namespace whystall
