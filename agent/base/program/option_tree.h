// What both programs do with their CLI11 tree. CLI11 is slow to compile, so only the one file that
// defines a program's tree includes this.
#pragma once

#include <span>

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include "base/program/usage.h"
#include "base/text.h"

namespace whystall {

// CLI11 gives a type as "LEVEL:{debug,info}".
inline FlagUsage usage_of(const CLI::Option& option) {
  FlagUsage flag{.help = option.get_description()};
  for (const std::string& name : option.get_snames()) flag.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flag.names.push_back("--" + name);
  if (option.get_expected_max() == 0) return flag;
  const std::string type = option.get_type_name();
  const auto words = split(type, ":{,}");
  flag.value = flag.names.empty() ? option.get_name() : std::string(words.at(0));
  flag.choices.assign(words.begin() + 1, words.end());
  return flag;
}

inline Usage usage_of(const CLI::App& app) {
  Usage usage{app.get_name(), app.get_description(), app.get_footer()};
  for (const CLI::Option* option : app.get_options()) usage.flags.push_back(usage_of(*option));
  for (const CLI::App* command : app.get_subcommands({}))
    usage.commands.push_back(usage_of(*command));
  return usage;
}

// A mistake on the command line, with a pointer to the help of the command that was given.
inline Failure misuse_of(const CLI::App& app, std::string what) {
  const auto used = app.get_subcommands();
  return fail(ErrorKind::bad_input, std::move(what),
              fmt::format("see {} {}--help", app.get_name(),
                          used.empty() ? "" : used[0]->get_name() + " "));
}

// `answered` means that the help or the version was asked for, and has been printed.
enum class Parsed { to_run, answered };

inline Result<Parsed> parse_arguments(CLI::App& app, std::span<const char* const> arguments) {
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Parsed::answered;
  } catch (const CLI::ParseError& error) {
    return misuse_of(app, error.what());
  }
  return Parsed::to_run;
}

}  // namespace whystall
