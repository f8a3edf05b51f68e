#include "collect/python/code_reader.h"

#include <array>
#include <cstring>

namespace whystall {
namespace {

// The job chooses these. A longer name or path loses its start, and a longer table all its lines.
constexpr std::size_t kLongestName = 200;
constexpr std::size_t kLongestPath = 400;
constexpr std::uint64_t kLargestLineTable = 256 << 10;

using CodeWords = std::array<__u64, WS_CODE_WORDS>;

__u64 field_of(const CodeWords& code, __u32 offset) {
  return ws_field(code.data(), WS_CODE_WORDS, offset);
}

// The start of a string or of bytes.
struct SizedObject {
  std::uint64_t references, type, length, hash;
  std::uint8_t string_state;
};

// A freed object keeps most of its bytes, but its count of references is zero, or has become the
// allocator's pointer to the next free block. The top 16 bits hold flags from 3.14.
bool is_alive(std::uint64_t references) {
  const std::uint64_t count = references << 16 >> 16;
  return count != 0 && count <= UINT32_MAX;
}

enum class TypeFlag : std::uint64_t { bytes = 1 << 27, string = 1 << 28 };

bool has_type(const ProcessMemory& memory, const SizedObject& object, TypeFlag flag) {
  constexpr RemoteAddress kTypeFlags = 168;
  return (memory.at(object.type + kTypeFlags) & static_cast<std::uint64_t>(flag)) != 0;
}

void append_utf8(std::uint32_t point, std::string& text) {
  // Python keeps the bytes of a path that is not UTF-8 as these surrogates.
  if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
    text += static_cast<char>(point);
    return;
  }
  const int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xff80U >> more | point >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
}

// Its last `most` characters.
std::optional<std::string> read_string(const ProcessMemory& memory, int minor_version,
                                       RemoteAddress address, std::size_t most) {
  const auto object = memory.at<SizedObject>(address);
  const std::size_t width = object.string_state >> 2 & 7;
  const bool is_compact = (object.string_state & 0x20) != 0;
  const bool is_ascii = (object.string_state & 0x40) != 0;
  if (!has_type(memory, object, TypeFlag::string) || (width != 1 && width != 2 && width != 4))
    return std::nullopt;

  const RemoteAddress after_short_head = address + (minor_version >= 12 ? 40 : 48);
  const RemoteAddress after_long_head = address + (minor_version >= 12 ? 56 : 72);
  const RemoteAddress data = !is_compact ? memory.at(after_long_head)
                             : is_ascii  ? after_short_head
                                         : after_long_head;
  const std::size_t count = std::min<std::size_t>(object.length, most);
  const auto units = memory.bytes(data + (object.length - count) * width, count * width);
  if (!units) return std::nullopt;
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    std::uint32_t point = 0;
    std::memcpy(&point, units->data() + i * width, width);
    append_utf8(point, text);
  }
  return text;
}

std::optional<std::string> read_line_table(const ProcessMemory& memory, RemoteAddress address) {
  constexpr RemoteAddress kBytesData = 32;
  const auto object = memory.at<SizedObject>(address);
  if (!has_type(memory, object, TypeFlag::bytes) || object.length > kLargestLineTable)
    return std::nullopt;
  return memory.bytes(address + kBytesData, object.length);
}

std::optional<CodeWords> read_code_head(const ProcessMemory& memory,
                                        const ws_interpreter& interpreter, RemoteAddress address,
                                        std::uint32_t fingerprint) {
  const ws_python_layout& layout = interpreter.layout;
  CodeWords code{};
  if (!memory.read(address, code.data(), layout.code_size) || !is_alive(code[0]) ||
      field_of(code, WS_OBJECT_TYPE) != interpreter.code_type) {
    return std::nullopt;
  }
  const RemoteAddress name_hash_at = ws_name_hash_address(code.data(), &layout);
  // BPF takes the hash as 0 if its page is not mapped in.
  for (const std::uint64_t hash :
       {name_hash_at != 0 ? memory.at(name_hash_at) : 0, std::uint64_t{0}}) {
    if (ws_code_fingerprint(code.data(), &layout, hash) == fingerprint) return code;
  }
  return std::nullopt;
}

std::string_view without_install_folder(std::string_view path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const std::size_t at = path.rfind(folder); at != std::string_view::npos)
      return path.substr(at + folder.size());
  }
  for (const std::string_view folder : {"/lib/python3.", "/lib64/python3."}) {
    const std::size_t at = path.rfind(folder);
    if (at == std::string_view::npos) continue;
    const std::size_t end = path.find_first_not_of("0123456789", at + folder.size());
    if (end != std::string_view::npos && path[end] == '/') return path.substr(end + 1);
  }
  return path;
}

}  // namespace

Function describe_function(std::string_view path, std::string_view name, bool is_generator,
                           std::span<const PhaseSetting> phases) {
  Function function{std::string(without_install_folder(path)), std::string(name), is_generator};
  // The first entry that names the function wins, and failing that the first that names its file.
  for (const PhaseSetting& setting : phases) {
    const PhaseRule rule{setting.phase, setting.file, setting.functions};
    if (!rule.matches_file(function.file) && !rule.matches_file(path)) continue;
    if (rule.functions.empty()) {
      if (function.configured == Phase::none) function.configured = rule.phase;
    } else if (rule.matches_function(name)) {
      function.configured = rule.phase;
      break;
    }
  }
  return function;
}

std::optional<PythonCode> read_python_code(const ProcessMemory& memory,
                                           const ws_interpreter& interpreter, RemoteAddress address,
                                           std::uint32_t fingerprint,
                                           std::span<const PhaseSetting> phases) {
  constexpr __u64 kGeneratorFlags = 0x20 | 0x200;  // plain and asynchronous
  const ws_python_layout& layout = interpreter.layout;
  const int version = layout.minor_version;
  const auto code = read_code_head(memory, interpreter, address, fingerprint);
  if (!code) return std::nullopt;
  const auto path = read_string(memory, version, field_of(*code, layout.code_file), kLongestPath);
  const auto name = read_string(memory, version, field_of(*code, layout.code_name), kLongestName);
  const auto lines = read_line_table(memory, field_of(*code, layout.code_lines));
  // The job runs on. Had it freed the object meanwhile, these could be any of its strings.
  if (!path || !name || !read_code_head(memory, interpreter, address, fingerprint))
    return std::nullopt;

  const bool is_generator = (field_of(*code, layout.code_flags) & kGeneratorFlags) != 0;
  const auto first_line = static_cast<std::int32_t>(field_of(*code, layout.code_first_line));
  return PythonCode{describe_function(*path, *name, is_generator, phases),
                    lines ? LineTable(version, *lines, first_line) : LineTable()};
}

}  // namespace whystall
