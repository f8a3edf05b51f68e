#include "host/command_line.h"

#include <algorithm>

#include "base/text.h"

namespace whystall {
namespace {

// Takes the next word off the front. Empty words count, or those after them would change places.
std::string_view take_word(std::string_view& cmdline) {
  const std::string_view word = cmdline.substr(0, cmdline.find('\0'));
  cmdline.remove_prefix(std::min(word.size() + 1, cmdline.size()));
  return word;
}

// Such as python, python3.13t or python3.11-dbg, but not python-launcher, whose options differ.
bool is_python(std::string_view program) {
  constexpr std::string_view kName = "python";
  constexpr std::string_view kDebug = "-dbg";
  if (program.ends_with(kDebug)) program.remove_suffix(kDebug.size());
  return program.starts_with(kName) &&
         program.find_first_not_of("0123456789.dmtu", kName.size()) == std::string_view::npos;
}

// Reads the options as CPython does. The result is empty if the program comes from -c or from
// standard input, and after an unknown option, which may take a value.
std::string_view script_or_module(std::string_view words) {
  constexpr std::string_view kOptionsWithNoValue = "bBdEiIOPqRsStuvx";
  while (true) {
    const std::string_view word = take_word(words);
    if (word == "-") return {};
    if (word == "--") {
      const std::string_view script = take_word(words);
      return script == "-" ? "" : script;
    }
    if (!word.starts_with('-')) return word;
    if (word == "--check-hash-based-pycs") {
      take_word(words);
      continue;
    }
    // Letters can be joined, and the last one's value can follow it in the same word: -uWerror.
    const std::size_t last = word.find_first_not_of(kOptionsWithNoValue, 1);
    if (last == std::string_view::npos) continue;
    const std::string_view value =
        last + 1 < word.size() ? word.substr(last + 1) : take_word(words);
    if (word[last] == 'm') return value;
    if (word[last] != 'W' && word[last] != 'X') return {};
  }
}

}  // namespace

std::string_view command_name(std::string_view cmdline) {
  // A process that sets its title can put all its arguments in the first word.
  const std::string_view title = take_word(cmdline);
  const auto parts = split(title, " \t");
  if (parts.empty()) return {};
  const std::string_view program = last_component(parts.front());
  if (parts.size() > 1 || !is_python(program)) return program;
  // Wrong quoting can put flags into the script's word. A plain space may be part of a path.
  const std::string_view script = script_or_module(cmdline);
  const std::string_view name =
      script.find(" -") == std::string_view::npos ? last_component(script) : "";
  return name.empty() ? program : name;
}

Launch launch_of(std::string_view cmdline) {
  while (!cmdline.empty()) {
    const std::string_view word = take_word(cmdline);
    if (word == "--multiprocessing-fork") return Launch::spawn;
    if (word.find("from multiprocessing.forkserver import") != std::string_view::npos) {
      return Launch::forkserver;
    }
  }
  return Launch::plain;
}

}  // namespace whystall
