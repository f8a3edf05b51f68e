#include "collect/python/layouts.h"

#include <fmt/core.h>

#include <array>
#include <cstring>

namespace whystall {
namespace {

constexpr int kOldestMinor = 9;
constexpr int kFirstMinorWithTable = 13;

constexpr PythonLayout before_3_11(__u8 minor_version, __u8 frame_instruction) {
  return {.runtime_main_interpreter = 40,
          .runtime_gil = 352,
          .interpreter_first_thread = 8,
          .interpreter_collecting = 816,
          .objects = {.minor_version = minor_version,
                      .thread_id = 176,
                      .thread_frame = 24,
                      .frame_size = 112,
                      .frame_caller = 24,
                      .frame_code = 32,
                      .frame_instruction = frame_instruction,
                      .code_size = 176,
                      .code_flags = 36,
                      .code_first_line = 40,
                      .code_file = 104,
                      .code_name = 112,
                      .code_lines = 120}};
}

constexpr std::array kFixedLayouts{
    before_3_11(9, 104),
    before_3_11(10, 96),
    PythonLayout{.runtime_main_interpreter = 48,
                 .runtime_gil = 360,
                 .interpreter_first_thread = 16,
                 .interpreter_collecting = 848,
                 .objects = {.minor_version = 11,
                             .thread_id = 152,
                             .thread_frame = 56,
                             .cframe_frame = 8,
                             .frame_size = 72,
                             .frame_caller = 48,
                             .frame_code = 32,
                             .frame_instruction = 56,
                             .frame_owner = 69,
                             .code_size = 184,
                             .code_flags = 48,
                             .code_first_line = 72,
                             .code_file = 112,
                             .code_name = 128,
                             .code_lines = 136,
                             .code_first_traceable = 168}},
    PythonLayout{.runtime_main_interpreter = 48,
                 .interpreter_gil = 384,
                 .interpreter_first_thread = 72,
                 .interpreter_collecting = 312,
                 .objects = {.minor_version = 12,
                             .thread_id = 136,
                             .thread_frame = 56,
                             .cframe_frame = 0,
                             .frame_size = 72,
                             .frame_caller = 8,
                             .frame_code = 0,
                             .frame_instruction = 56,
                             .frame_owner = 70,
                             .code_size = 192,
                             .code_flags = 48,
                             .code_first_line = 68,
                             .code_file = 112,
                             .code_name = 128,
                             .code_lines = 136,
                             .code_first_traceable = 176}},
};

// Where _Py_DebugOffsets keeps each offset, since its own layout changes with each version.
struct DebugTable {
  std::size_t first_thread, gc, gil;
  std::size_t thread_frame, thread_id;
  std::size_t frame_caller, frame_code, frame_instruction, frame_owner;
  std::size_t code_file, code_name, code_lines, code_first_line, code_bytecode;
  std::size_t gc_collecting;
};

constexpr std::array kDebugTables{
    DebugTable{72, 80, 112, 184, 192, 232, 240, 248, 264, 280, 296, 304, 312, 344, 576},  // 3.13
    DebugTable{72, 88, 120, 208, 216, 256, 264, 272, 288, 320, 336, 344, 352, 384, 656},  // 3.14
};

Result<PythonLayout> from_debug_table(int minor_version, const DebugTable& where,
                                      const ProcessMemory& memory, RemoteAddress runtime) {
  constexpr std::string_view kCookie = "xdebugpy";
  constexpr std::size_t kFreeThreaded = 16;
  constexpr std::size_t kFirstInterpreter = 40;
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  // These two are not in the table.
  constexpr __u8 kCodeFlags = 48;
  constexpr std::uint64_t kTraceableBeforeBytecode = 16;

  const auto table = memory.at<std::array<std::uint64_t, 96>>(runtime);
  if (std::memcmp(table.data(), kCookie.data(), kCookie.size()) != 0)
    return unknown_layout(minor_version);
  const auto entry = [&](std::size_t position) { return table.at(position / kWord); };
  if (entry(kFreeThreaded) != 0) {
    return fail(ErrorKind::unsupported,
                fmt::format("it is a free-threaded build of Python 3.{}", minor_version));
  }

  bool fits = true;
  const auto small = [&](std::uint64_t offset) {
    fits = fits && offset <= UINT8_MAX;
    return static_cast<__u8>(offset);
  };
  const std::uint64_t frame_size = (entry(where.frame_owner) / kWord + 1) * kWord;
  const PythonLayout layout{.runtime_main_interpreter = entry(kFirstInterpreter) + kWord,
                            .interpreter_gil = entry(where.gil),
                            .interpreter_first_thread = entry(where.first_thread),
                            .interpreter_collecting = entry(where.gc) + entry(where.gc_collecting),
                            .objects = {.minor_version = static_cast<__u8>(minor_version),
                                        .thread_id = small(entry(where.thread_id)),
                                        .thread_frame = small(entry(where.thread_frame)),
                                        .frame_size = small(frame_size),
                                        .frame_caller = small(entry(where.frame_caller)),
                                        .frame_code = small(entry(where.frame_code)),
                                        .frame_instruction = small(entry(where.frame_instruction)),
                                        .frame_owner = small(entry(where.frame_owner)),
                                        .code_size = small(entry(where.code_bytecode)),
                                        .code_flags = kCodeFlags,
                                        .code_first_line = small(entry(where.code_first_line)),
                                        .code_file = small(entry(where.code_file)),
                                        .code_name = small(entry(where.code_name)),
                                        .code_lines = small(entry(where.code_lines)),
                                        .code_first_traceable = small(entry(where.code_bytecode) -
                                                                      kTraceableBeforeBytecode)}};
  if (!fits || layout.objects.thread_id >= WS_THREAD_BYTES) return unknown_layout(minor_version);
  return layout;
}

}  // namespace

Result<PythonLayout> layout_of(int minor_version, const ProcessMemory& memory,
                               RemoteAddress runtime) {
  if (minor_version < kOldestMinor)
    return fail(ErrorKind::unsupported, fmt::format("its Python is older than 3.{}", kOldestMinor));
  if (minor_version < kFirstMinorWithTable)
    return kFixedLayouts.at(static_cast<std::size_t>(minor_version - kOldestMinor));
  const auto index = static_cast<std::size_t>(minor_version - kFirstMinorWithTable);
  if (index < kDebugTables.size())
    return from_debug_table(minor_version, kDebugTables[index], memory, runtime);
  return fail(ErrorKind::unsupported,
              fmt::format("Python 3.{} is newer than this whystall", minor_version));
}

Failure unknown_layout(int minor_version) {
  return fail(ErrorKind::unsupported,
              fmt::format("its memory is not laid out as Python 3.{}'s is", minor_version));
}

}  // namespace whystall
