#include "gnmi/command_line.h"

#include <unistd.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/program/option_tree.h"
#include "base/program/process.h"
#include "base/text.h"
#include "base/version.h"
#include "gnmi/credentials.h"

namespace whystall::gnmi {
namespace {

struct Flags {
  std::string config_file;
  bool check_config = false;
  std::optional<std::string> listen_address;
  std::optional<std::string> web_config_file;
  std::string log_level = "info";
  bool manual = false;
  std::string shell;
  bool version = false;
};

CLI::Validator one_of(const std::vector<std::string>& choices) {
  const auto complain = [choices](const std::string& text) {
    if (std::ranges::count(choices, text) > 0) return std::string();
    return fmt::format("'{}' is not one of {}", text, fmt::join(choices, ", "));
  };
  return {complain, fmt::format("{{{}}}", fmt::join(choices, ","))};
}

std::string help_text(const Usage& usage) {
  std::string text =
      usage.help + "\nUsage: whystall-gnmi --config.file FILE [OPTIONS]\n\nOptions:\n";
  for (const FlagUsage& flag : usage.flags)
    text += fmt::format("  {:<30}{}\n",
                        fmt::format("{} {}", fmt::join(flag.names, ", "), flag.value), flag.help);
  return text;
}

void define_flags(CLI::App& app, Flags& flags) {
  // CLI11's complaints about a stray word or a switch's value quote them, and either may be a
  // password. So it leaves stray words to parse_flags(), and refuses such a value unread.
  app.allow_extras();
  app.option_defaults()->disable_flag_override()->take_last();
  const auto add = [&](const char* flag, const char* type, auto& value, const char* help) {
    return app
        .add_option_function<std::string>(
            flag, [&value](const std::string& text) { value = text; }, help)
        ->type_name(type);
  };
  add("--config.file", "FILE", flags.config_file, "YAML settings, with the list of switches");
  app.add_flag("--config.check", flags.check_config,
               "Check the settings and the files that they name, and exit");
  add("--web.listen-address", "ADDRESS", flags.listen_address,
      "Where to serve /metrics (default: :10471)");
  add("--web.config.file", "FILE", flags.web_config_file,
      "TLS and passwords, as for any Prometheus exporter");
  add("--log.level", "LEVEL", flags.log_level, "debug, info, warn or error (default: info)")
      ->check(one_of({"debug", "info", "warn", "error"}));
  app.add_flag("--manual", flags.manual, "Print the man page and exit");
  add("--completion", "SHELL", flags.shell, "Print the completions for bash, zsh or fish, and exit")
      ->check(one_of({"bash", "zsh", "fish"}));
  app.add_flag("--version", flags.version, "Print the version and exit");
  app.set_help_flag("-h,--help", "Print this and exit");
  app.formatter_fn(
      [](const CLI::App* shown, const auto&...) { return help_text(usage_of(*shown)); });
}

Result<Parsed> parse_flags(CLI::App& app, std::span<char*> arguments) {
  std::vector<const char*> words;
  for (const std::string_view word : arguments) {
    words.push_back(word.data());
    // CLI11 would take the next flag for the value of "--flag=".
    if (word.starts_with("--") && word.find('=') == word.size() - 1) words.push_back("");
  }
  auto parsed = parse_arguments(app, words);
  if (parsed && *parsed == Parsed::answered) return parsed;
  if (const auto stray = app.remaining(); !stray.empty()) {
    const std::string name = stray.front().substr(0, stray.front().find('='));
    return misuse_of(app, fmt::format("the argument '{}' was not expected", name));
  }
  // CLI11 says "--flag: 1 required FILE missing".
  if (!parsed && parsed.error().what.ends_with(" missing")) {
    const std::string& what = parsed.error().what;
    return misuse_of(app, what.substr(0, what.find(':')) + " needs a value");
  }
  return parsed;
}

Result<Config> config_from(const Flags& flags, const ReadStep& step) {
  const std::string& path = flags.config_file;
  auto config = read_config_file(path).and_then(
      [&](const std::string& text) { return parse_config(text, path); });
  if (!config) return config;
  if (flags.listen_address) {
    const auto listen = parse_listen_address(*flags.listen_address);
    if (!listen) return Failure(listen.error());
    config->web.listen = *listen;
  }
  if (flags.web_config_file) config->web.config_file = *flags.web_config_file;
  CredentialFiles files(step);
  for (SwitchConfig& one : config->switches) {
    auto credentials = files.read_for(one);
    if (!credentials) return Failure(credentials.error());
    one.credentials = std::move(*credentials);
  }
  return plan_publishing("whystall-gnmi", config->web, config->otlp, step)
      .map([&](PublisherPlan&& plan) {
        config->publishing = std::move(plan);
        return std::move(*config);
      });
}

Result<> print(std::string_view text) { return write_all(STDOUT_FILENO, text, "standard output"); }

Result<> obey(const CLI::App& app, const Flags& flags, MakeTransport make_transport) {
  if (flags.version) return print(fmt::format("whystall-gnmi {}\n", kVersion));
  if (flags.manual) return print(man_page(usage_of(app)));
  if (!flags.shell.empty()) return completion_script(usage_of(app), flags.shell).and_then(print);
  if (flags.config_file.empty()) return misuse_of(app, "--config.file is required");

  auto config = config_from(flags, {});
  if (!config) return Failure(config.error());
  if (flags.check_config) {
    const std::size_t count = config->switches.size();
    return print(fmt::format("{} is valid: {} switch{}\n", printable(flags.config_file), count,
                             count == 1 ? "" : "es"));
  }
  start_logging("whystall-gnmi", flags.log_level);
  return run_exporter(std::move(*config), std::bind_front(config_from, flags), make_transport);
}

}  // namespace

Result<> run_command_line(std::span<char*> arguments, MakeTransport make_transport) {
  CLI::App app("Serves the counters of switches, read over gNMI, as metrics.", "whystall-gnmi");
  Flags flags;
  define_flags(app, flags);
  return parse_flags(app, arguments).and_then([&](Parsed parsed) {
    return parsed == Parsed::answered ? Result<>() : obey(app, flags, make_transport);
  });
}

}  // namespace whystall::gnmi
