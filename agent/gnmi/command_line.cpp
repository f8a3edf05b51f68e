#include "gnmi/command_line.h"

#include <getopt.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/maps.h"
#include "base/program/process.h"
#include "base/program/usage.h"
#include "base/text.h"
#include "base/version.h"
#include "metrics/publish/publisher.h"

namespace whystall::gnmi {
namespace {

using Flags = std::map<std::string, std::string>;  // by long name, with its dashes

Usage own_usage() {
  return {.name = "whystall-gnmi",
          .help = "Serves the counters of switches, read over gNMI, as metrics.",
          .flags = {
              {{"--config.file"}, "FILE", "YAML settings, with the list of switches"},
              {{"--config.check"}, "", "Check the settings and the files that they name, and exit"},
              {{"--web.listen-address"}, "ADDRESS", "Where to serve /metrics (default: :10471)"},
              {{"--web.config.file"}, "FILE", "TLS and passwords, as for any Prometheus exporter"},
              {{"--log.level"},
               "LEVEL",
               "debug, info, warn or error (default: info)",
               {"debug", "info", "warn", "error"}},
              {{"--manual"}, "", "Print the man page and exit"},
              {{"--completion"},
               "SHELL",
               "Print the completions for bash, zsh or fish, and exit",
               {"bash", "zsh", "fish"}},
              {{"--version"}, "", "Print the version and exit"},
              {{"-h", "--help"}, "", "Print this and exit"}}};
}

std::string help_text(const Usage& usage) {
  std::string text =
      usage.help + "\nUsage: whystall-gnmi --config.file FILE [OPTIONS]\n\nOptions:\n";
  for (const FlagUsage& flag : usage.flags)
    text += fmt::format("  {:<30}{}\n",
                        fmt::format("{} {}", fmt::join(flag.names, ", "), flag.value), flag.help);
  return text;
}

Failure misuse(std::string what) {
  return fail(ErrorKind::bad_input, std::move(what), "see whystall-gnmi --help");
}

Result<Flags> parse_flags(std::span<char*> arguments, const std::vector<FlagUsage>& known) {
  constexpr int kFirstCode = 256;  // above those of letters
  std::vector<option> options;
  options.reserve(known.size() + 1);
  for (const FlagUsage& flag : known) {
    options.push_back({flag.names.back().c_str() + 2,
                       flag.value.empty() ? no_argument : required_argument, nullptr,
                       kFirstCode + static_cast<int>(options.size())});
  }
  options.emplace_back();

  Flags flags;
  const int count = static_cast<int>(arguments.size());
  while (optind < count) {
    // What follows the = of an unknown flag may be a password.
    const std::string_view word = arguments[static_cast<std::size_t>(optind)];
    const std::string typed(word.substr(0, word.find('=')));
    const int code = ::getopt_long(count, arguments.data(), "+:h", options.data(), nullptr);
    if (code == 'h') return Flags{{"--help", ""}};
    if (code == ':') return misuse(typed + " needs a value");
    if (code < kFirstCode) return misuse(fmt::format("the argument '{}' was not expected", typed));
    const FlagUsage& flag = known[static_cast<std::size_t>(code - kFirstCode)];
    const std::string& value = flags[flag.names.back()] = optarg ? optarg : "";
    if (!flag.choices.empty() && !matches_any(value, flag.choices))
      return misuse(fmt::format("{}: '{}' is not one of {}", flag.names.back(), value,
                                fmt::join(flag.choices, ", ")));
  }
  return flags;
}

Result<Config> config_from(const Flags& flags) {
  const std::string path = value_in(flags, "--config.file");
  if (path.empty()) return misuse("--config.file is required");
  auto config = read_config_file(path).and_then(
      [&](const std::string& text) { return parse_config(text, path); });
  if (!config) return config;
  if (const std::string* text = find_in(flags, "--web.listen-address")) {
    const auto listen = parse_listen_address(*text);
    if (!listen) return Failure(listen.error());
    config->web.listen = *listen;
  }
  if (const std::string* file = find_in(flags, "--web.config.file"))
    config->web.config_file = *file;
  for (const SwitchConfig& one : config->switches) {
    if (const auto credentials = read_credentials(one); !credentials)
      return Failure(credentials.error());
  }
  return plan_publishing("whystall-gnmi", config->web, config->otlp).map([&](PublisherPlan&& plan) {
    config->publishing = std::move(plan);
    return std::move(*config);
  });
}

Result<> print(std::string_view text) { return write_all(STDOUT_FILENO, text, "standard output"); }

Result<> obey(const Flags& flags, const Usage& usage, MakeTransport make_transport) {
  if (flags.contains("--help")) return print(help_text(usage));
  if (flags.contains("--version")) return print(fmt::format("whystall-gnmi {}\n", kVersion));
  if (flags.contains("--manual")) return print(man_page(usage));
  if (const std::string* shell = find_in(flags, "--completion"))
    return completion_script(usage, *shell).and_then(print);

  auto config = config_from(flags);
  if (!config) return Failure(config.error());
  if (flags.contains("--config.check")) {
    const std::size_t count = config->switches.size();
    return print(fmt::format("{} is valid: {} switch{}\n", printable(flags.at("--config.file")),
                             count, count == 1 ? "" : "es"));
  }
  const std::string* level = find_in(flags, "--log.level");
  start_logging("whystall-gnmi", level ? *level : "info");
  return run_exporter(
      std::move(*config), [&] { return config_from(flags); }, make_transport);
}

}  // namespace

Result<> run_command_line(std::span<char*> arguments, MakeTransport make_transport) {
  const Usage usage = own_usage();
  return parse_flags(arguments, usage.flags).and_then([&](const Flags& flags) {
    return obey(flags, usage, make_transport);
  });
}

}  // namespace whystall::gnmi
