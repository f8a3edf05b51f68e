#include <fmt/format.h>

#include "base/program/usage.h"
#include "base/text.h"

namespace whystall {
namespace {

// The arguments of compgen that give a flag's values, or a command's own arguments.
std::string bash_values(const FlagUsage& flag) {
  if (flag.takes_file()) return "-f";
  return "-W " + shell_word(fmt::format("{}", fmt::join(flag.choices, " ")));
}

std::string bash_case(const std::string& pattern, const Usage& command) {
  std::string after_flags;
  std::string arguments;
  std::vector<std::string> flags;
  for (const FlagUsage& flag : command.flags) {
    flags.insert(flags.end(), flag.names.begin(), flag.names.end());
    if (flag.names.empty()) {
      arguments = bash_values(flag);
    } else if (!flag.value.empty()) {
      after_flags +=
          fmt::format("    {}) wanted=({}) ;;\n", fmt::join(flag.names, "|"), bash_values(flag));
    }
  }
  std::string words;
  for (const Usage& one : command.commands) words += one.name + " ";
  if (arguments.empty())
    arguments =
        "-W " + shell_word(words.empty() ? fmt::format("{}", fmt::join(flags, " ")) : words);
  return fmt::format(R"(  {})
    wanted=({})
    [[ $word != -* ]] || wanted=(-W '{}')
    case $before in
{}    esac ;;
)",
                     pattern, arguments, fmt::join(flags, " "), after_flags);
}

std::string bash_script(const Usage& program) {
  std::string cases;
  for (const Usage& command : program.commands) cases += bash_case(command.name, command);
  return fmt::format(R"(_{0}() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} command= wanted
  ((COMP_CWORD < 2)) || command=${{COMP_WORDS[1]}}
  # Bash makes three words of --flag=value.
  [[ $word != = ]] || word=
  [[ $before != = ]] || before=${{COMP_WORDS[COMP_CWORD - 2]}}
  case $command in
{1}{2}  esac
  [[ ${{wanted[0]}} != -f ]] || compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "${{wanted[@]}}" -- "$word")
}}
complete -F _{0} {0}
)",
                     program.name, cases, bash_case("*", program));
}

std::string zsh_arguments(const Usage& command) {
  std::string text = "_arguments";
  for (const FlagUsage& flag : command.flags) {
    std::string action = flag.takes_file() ? "_files" : " ";
    if (!flag.choices.empty()) action = fmt::format("({})", fmt::join(flag.choices, " "));
    const std::string value = flag.value.empty() ? "" : ":" + flag.value + ":" + action;
    std::string help;
    for (const char letter : flag.help)
      help += letter == '[' || letter == ']' ? std::string{'\\', letter} : std::string{letter};
    if (flag.names.empty()) text += " \\\n    " + shell_word("*" + value);
    for (const std::string& name : flag.names) {
      const bool may_have_equals = !value.empty() && name.starts_with("--");
      text += " \\\n    " +
              shell_word(fmt::format("*{}{}[{}]{}", name, may_have_equals ? "=" : "", help, value));
    }
  }
  return text;
}

std::string zsh_script(const Usage& program) {
  const std::string head = "#compdef " + program.name + "\n";
  if (program.commands.empty()) return head + zsh_arguments(program) + "\n";
  std::string commands;
  std::string cases;
  for (const Usage& command : program.commands) {
    commands += "    " + shell_word(command.name + ":" + command.help) + "\n";
    cases += fmt::format("{}) {} ;;\n", command.name, zsh_arguments(command));
  }
  return head + fmt::format(R"(if ((CURRENT == 2)); then
  local -a choices=(
{}  )
  _describe command choices
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                            commands, cases);
}

std::string fish_flags(const std::string& start, const Usage& command) {
  std::string text;
  for (const FlagUsage& flag : command.flags) {
    text += start;
    for (const std::string& name : flag.names)
      text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    if (!flag.names.empty() && !flag.value.empty()) text += " -r";
    text += flag.takes_file() ? " -F" : " -f";
    if (!flag.choices.empty()) text += fmt::format(" -a '{}'", fmt::join(flag.choices, " "));
    text += " -d " + shell_word(flag.help) + "\n";
  }
  return text;
}

std::string fish_script(const Usage& program) {
  const std::string start = "complete -c " + program.name;
  const std::string at_top = start + (program.commands.empty() ? "" : " -n __fish_use_subcommand");
  std::string text = start + " -f\n" + fish_flags(at_top, program);
  for (const Usage& command : program.commands) {
    text += fmt::format("{} -a {} -d {}\n", at_top, command.name, shell_word(command.help));
    text += fish_flags(fmt::format("{} -n '__fish_seen_subcommand_from {}'", start, command.name),
                       command);
  }
  return text;
}

}  // namespace

Result<std::string> completion_script(const Usage& program, std::string_view shell) {
  if (shell == "bash") return bash_script(program);
  if (shell == "zsh") return zsh_script(program);
  if (shell == "fish") return fish_script(program);
  return fail(ErrorKind::bad_input, fmt::format("there are no completions for '{}'", shell),
              "name bash, zsh or fish");
}

}  // namespace whystall
