#include "collect/python/interpreter_finder.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "base/files.h"
#include "base/maps.h"
#include "collect/elf/elf_file.h"

namespace whystall {
namespace {

using SearchOutcome = InterpreterSearch::Outcome;

constexpr std::string_view kRuntimeSymbol = "_PyRuntime";
constexpr std::string_view kCodeTypeSymbol = "PyCode_Type";
constexpr std::string_view kVersionSymbol = "Py_Version";  // from 3.11
constexpr std::string_view kNewIn310 = "PyIter_Send";
constexpr std::string_view kNewIn39 = "PyCMethod_New";
constexpr std::array kPythonSymbols{kRuntimeSymbol, kCodeTypeSymbol, kVersionSymbol, kNewIn310,
                                    kNewIn39};

constexpr std::size_t kMostKnownFiles = 256;
constexpr std::size_t kMostFilesSearched = 4;

// Four words, and then two conditions with their mutexes.
constexpr auto kGilSize = 32 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t));

Descriptor open_for_symbols(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

int minor_version_from(const std::map<std::string_view, RemoteAddress>& symbols,
                       const ProcessMemory& memory) {
  constexpr RemoteAddress kMinorByte = 2;
  if (const auto* version = find_in(symbols, kVersionSymbol))
    return memory.at<std::uint8_t>(*version + kMinorByte);
  return symbols.contains(kNewIn310) ? 10 : symbols.contains(kNewIn39) ? 9 : 0;
}

// A build with other headers on its objects, or other fields in its code objects, fails this.
bool is_code_type(const ProcessMemory& memory, RemoteAddress type, const ws_python_layout& layout) {
  constexpr RemoteAddress kTypeName = 24;
  constexpr RemoteAddress kTypeObjectSize = 32;
  constexpr std::string_view kName("code\0", 5);
  return memory.bytes(memory.at(type + kTypeName), kName.size()) == kName &&
         memory.at(type + kTypeObjectSize) == layout.code_size;
}

// Whether what we take for its parts point to each other, and hold values that they could.
bool is_running(const ProcessMemory& memory, const ws_interpreter& interpreter) {
  const RemoteAddress thread = memory.at(interpreter.first_thread);
  return thread != 0 && memory.at(thread + WS_THREAD_INTERPRETER) == interpreter.state &&
         memory.at(interpreter.gil + WS_GIL_HOLDER) != 0 &&
         memory.at<std::uint32_t>(interpreter.gil + WS_GIL_LOCKED) <= 1 &&
         memory.at<std::uint32_t>(interpreter.collecting) <= 1;
}

InterpreterSearch examine(const ProcessMemory& memory, const PythonRuntime& runtime) {
  const auto layout = layout_of(runtime.minor_version, memory, runtime.state);
  if (!layout) return {SearchOutcome::unreadable, layout.error().what};
  const RemoteAddress state = memory.at(runtime.state + layout->runtime_main_interpreter);
  if (state == 0) return {SearchOutcome::starting};
  const ws_interpreter interpreter{.state = state,
                                   .first_thread = state + layout->interpreter_first_thread,
                                   .collecting = state + layout->interpreter_collecting,
                                   .gil = layout->runtime_gil != 0
                                              ? runtime.state + layout->runtime_gil
                                              : memory.at(state + layout->interpreter_gil),
                                   .code_type = runtime.code_type,
                                   .gil_size = kGilSize,
                                   .layout = layout->objects};
  if (!is_code_type(memory, runtime.code_type, layout->objects) || !is_running(memory, interpreter))
    return {SearchOutcome::unreadable, unknown_layout(runtime.minor_version).value().what};
  return {SearchOutcome::found, {}, runtime, interpreter};
}

}  // namespace

InterpreterFinder::Symbols InterpreterFinder::symbols_in(const Descriptor& file) const {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const FileVersion version{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                            status.st_ctim.tv_nsec};
  const auto known = files_.with([&](const auto& files) {
    const Symbols* symbols = find_in(files, version);
    return symbols ? std::optional(*symbols) : std::nullopt;
  });
  if (known) return *known;

  Symbols symbols;
  const ElfFile elf(file);
  bool is_read = false;  // an error may pass, so it is not remembered
  elf.for_each_symbol(false, [&](const ElfFile::Symbol& symbol) {
    is_read = true;
    const auto* name = std::ranges::find(kPythonSymbols, symbol.name);
    if (name != kPythonSymbols.end()) symbols[*name] = symbol.address - elf.linked_origin();
  });
  if (!is_read) return symbols;
  files_.with([&](auto& files) {
    if (files.size() == kMostKnownFiles) files.clear();
    files[version] = symbols;
  });
  return symbols;
}

// It need not be the lowest mapping: with an unlimited stack, libraries lie below it.
Result<InterpreterFinder::Symbols> InterpreterFinder::symbols_of_program(
    Pid pid, const std::vector<MappedFile>& files) const {
  const std::string link = directories_.of_process(pid, "exe");
  std::error_code gone;
  const std::string name = std::filesystem::read_symlink(link, gone).filename();
  const auto program = std::ranges::find_if(files, [&](const MappedFile& mapped) {
    return name == mapped.name || name == mapped.name + " (deleted)";
  });
  if (program == files.end()) return Symbols();
  const Descriptor file = open_for_symbols(link);
  if (!file) return fail_errno("open its program", errno);
  Symbols symbols = symbols_in(file);
  for (auto& [symbol, address] : symbols) address += program->origin;
  return symbols;
}

// The program's own symbols come first, as they do for the dynamic linker: one that embeds Python
// may hold its own copy of some of the library's objects.
Result<> InterpreterFinder::add_symbols_of_library(Pid pid, const std::vector<MappedFile>& files,
                                                   Symbols& symbols) const {
  std::size_t searched = 0;
  for (const MappedFile& mapped : files) {
    if (!mapped.name.starts_with("libpython")) continue;
    if (symbols.contains(kNewIn39) || ++searched > kMostFilesSearched) break;
    const Descriptor file = open_for_symbols(directories_.of_process(pid, mapped.link));
    if (!file) return fail_errno("open its libpython", errno);
    for (const auto& [name, offset] : symbols_in(file))
      symbols.emplace(name, mapped.origin + offset);
  }
  return {};
}

InterpreterSearch InterpreterFinder::search(Pid pid,
                                            const std::optional<PythonRuntime>& inherited) const {
  const auto memory = ProcessMemory::open(pid);
  if (!memory) {
    const bool is_refused = memory.error().kind == ErrorKind::unsupported;
    return {is_refused ? SearchOutcome::hidden : SearchOutcome::not_python, memory.error().what};
  }
  if (inherited) {
    if (auto search = examine(*memory, *inherited); search.outcome == SearchOutcome::found)
      return search;
  }
  const auto files = parse_mapped_code(read_or_empty(directories_.of_process(pid, "maps")));
  auto symbols = symbols_of_program(pid, files);
  if (!symbols) return {SearchOutcome::hidden, symbols.error().what};
  if (const auto added = add_symbols_of_library(pid, files, *symbols); !added)
    return {SearchOutcome::unreadable, added.error().what};
  if (!symbols->contains(kCodeTypeSymbol)) return {};
  return examine(*memory, {value_in(*symbols, kRuntimeSymbol), symbols->at(kCodeTypeSymbol),
                           minor_version_from(*symbols, *memory)});
}

}  // namespace whystall
