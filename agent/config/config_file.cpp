#include "config/config_file.h"

#include <functional>
#include <set>

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "base/files.h"
#include "base/units.h"
#include "config/yaml_documents.h"
#include "model/collector.h"

namespace whystall {
namespace {

constexpr std::size_t kMaxFileSize = 1 << 20;

struct Key {
  std::function<Result<>(const std::string& value)> set;
  bool is_list = false;
};
using Keys = std::map<std::string, Key>;

template <typename T, typename Parse>
Key parsed_into(T& field, Parse parse) {
  return {[&field, parse](const std::string& text) {
    return parse(text).map([&](const T& value) { field = value; });
  }};
}

Key text_into(std::string& field) {
  return parsed_into(field, [](const std::string& text) { return Result<std::string>(text); });
}

Key duration_into(Nanos& field, Nanos shortest, Nanos longest) {
  return parsed_into(
      field, [=](const std::string& text) { return parse_duration(text, shortest, longest); });
}

Key list_into(std::vector<std::string>& field) {
  const auto add = [&field](const std::string& text) {
    field.push_back(text);
    return Result<>();
  };
  return {add, true};
}

Result<bool> parse_switch(const std::string& text) {
  bool on = false;
  if (YAML::convert<bool>::decode(YAML::Node(text), on)) return on;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not true or false", text));
}

Key collector_switch(Settings& settings, std::string_view name) {
  return {[&settings, name](const std::string& text) {
    return parse_switch(text).map([&](bool on) { settings.collectors[std::string(name)] = on; });
  }};
}

Keys keys_of(Settings& settings) {
  Keys keys{
      {"web.listen_address", parsed_into(settings.listen, parse_listen_address)},
      {"path.procfs", text_into(settings.paths.proc)},
      {"path.sysfs", text_into(settings.paths.sys)},
      {"path.pod_logs", text_into(settings.paths.pod_logs)},
      {"jobs.cgroups", list_into(settings.selection.cgroups)},
      {"jobs.kubernetes_key", text_into(settings.job_key_variable)},
      {"jobs.keep_finished", duration_into(settings.keep_finished, kSecond, 86400 * kSecond)},
      {"verdict.probe", parsed_into(settings.probe, parse_switch)},
      {"verdict.threshold", parsed_into(settings.threshold, parse_threshold)},
      {"verdict.window", duration_into(settings.verdict_window, kSecond, 300 * kSecond)},
  };
  Tracing& tracing = settings.tracing;
  keys["probes.targets"] = {[&](const std::string& host) { return add_target(tracing, host); },
                            true};
  for (const auto options : {probe_options(), rule_options()}) {
    for (const TracingOption& option : options) {
      if (option.key.empty()) continue;
      keys["probes." + std::string(option.key)] = {
          [&](const std::string& text) { return option.set(tracing, text); }};
    }
  }
  for (const CollectorInfo& collector : kCollectors) {
    keys["collectors." + std::string(collector.name)] = collector_switch(settings, collector.name);
  }
  return keys;
}

class Reader {
 public:
  Reader(Settings& settings, std::string name) : keys_(keys_of(settings)), name_(std::move(name)) {}

  Failure error_at(const YAML::Mark& mark, std::string_view what, std::string remedy = {}) const {
    return fail(ErrorKind::bad_input, fmt::format("{}:{}: {}", name_, mark.line + 1, what),
                std::move(remedy));
  }

  // `prefix` is empty at the top, and "web." inside that section.
  Result<> read_section(const YAML::Node& section, const std::string& prefix) {
    if (section.IsNull()) return {};
    if (!section.IsMap()) {
      return error_at(section.Mark(), "expected lines of the form 'key: value'", choices(prefix));
    }
    for (const auto& entry : section) {
      const std::string key = prefix + entry.first.Scalar();
      const YAML::Mark mark = entry.first.Mark();
      Result<> outcome;
      if (keys_.contains(key)) {
        outcome = read_value(key, entry.second, mark);
      } else if (!names_under(key + ".").empty()) {
        outcome = read_section(entry.second, key + ".");
      } else {
        outcome = error_at(mark, fmt::format("unknown key '{}'", key), choices(prefix));
      }
      if (!outcome) return outcome;
    }
    return {};
  }

 private:
  Result<> read_value(const std::string& name, const YAML::Node& value, const YAML::Mark& mark) {
    if (!seen_.insert(name).second) return error_at(mark, fmt::format("'{}' is set twice", name));
    const Key& key = keys_.at(name);
    std::vector<YAML::Node> items{value};
    if (key.is_list && !value.IsScalar() && !value.IsMap()) {
      items = std::vector<YAML::Node>(value.begin(), value.end());
    }
    for (const YAML::Node& item : items) {
      if (!item.IsScalar() || item.Scalar().empty()) {
        return error_at(mark, fmt::format("'{}' needs {}", name,
                                          key.is_list ? "a list of values" : "one value"));
      }
      if (auto outcome = key.set(item.Scalar()); !outcome) {
        return error_at(mark, name + ": " + outcome.error().what, outcome.error().remedy);
      }
    }
    return {};
  }

  std::set<std::string> names_under(const std::string& prefix) const {
    std::set<std::string> names;
    for (const auto& [key, unused] : keys_) {
      if (!key.starts_with(prefix)) continue;
      names.insert(key.substr(prefix.size(), key.find('.', prefix.size()) - prefix.size()));
    }
    return names;
  }

  std::string choices(const std::string& prefix) const {
    return fmt::format("the keys here are {}", fmt::join(names_under(prefix), ", "));
  }

  Keys keys_;
  std::string name_;
  std::set<std::string> seen_;
};

}  // namespace

Result<Settings> parse_config(std::string_view text, const std::string& name) {
  Settings settings;
  Reader reader(settings, name);
  try {
    for (const YAML::Node& document : load_yaml_documents(text)) {
      if (auto outcome = reader.read_section(document, ""); !outcome) {
        return Failure(outcome.error());
      }
    }
  } catch (const YAML::Exception& error) {
    return reader.error_at(error.mark, "not valid YAML: " + error.msg,
                           "check the quotes, and indent with spaces, not tabs");
  }
  return settings;
}

Result<Settings> load_config(const std::string& path) {
  const auto text = read_file(path, kMaxFileSize);
  if (!text) return fail(ErrorKind::bad_input, text.error().what, "check --config.file");
  return parse_config(*text, path);
}

}  // namespace whystall
