#include "config/keys.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"
#include "config/yaml_documents.h"

namespace whystall {
namespace {

class Reader {
 public:
  Reader(Keys keys, std::string name) : keys_(std::move(keys)), name_(std::move(name)) {}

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
        // With no space after its colon, "key:value" is all one key, and the value may be a secret.
        outcome = error_at(mark, fmt::format("unknown key '{}'", key.substr(0, key.find(':'))),
                           choices(prefix));
      }
      if (!outcome) return outcome;
    }
    return {};
  }

 private:
  Result<> read_value(const std::string& name, const YAML::Node& value, const YAML::Mark& mark) {
    if (!seen_.insert(name).second) return error_at(mark, fmt::format("'{}' is set twice", name));
    const Key& key = keys_.at(name);
    if (key.next_section) return read_sections(name, value, mark);
    if (key.set_entry) return read_entries(name, value, mark);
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

  Result<> read_sections(const std::string& name, const YAML::Node& list, const YAML::Mark& mark) {
    if (!list.IsSequence() && !list.IsNull())
      return error_at(mark, fmt::format("'{}' needs a list", name), "begin each entry with '- '");
    for (const YAML::Node& section : list) {
      Reader entry(keys_.at(name).next_section(), name_);
      if (auto outcome = entry.read_section(section, ""); !outcome) return outcome;
    }
    return {};
  }

  Result<> read_entries(const std::string& name, const YAML::Node& map, const YAML::Mark& mark) {
    const std::string misshapen = fmt::format("'{}' needs lines of the form 'name: value'", name);
    if (!map.IsMap() && !map.IsNull()) return error_at(mark, misshapen);
    for (const auto& entry : map) {
      if (!entry.first.IsScalar() || !entry.second.IsScalar())
        return error_at(entry.first.Mark(), misshapen);
      if (auto outcome = keys_.at(name).set_entry(entry.first.Scalar(), entry.second.Scalar());
          !outcome)
        return error_at(entry.first.Mark(), name + ": " + outcome.error().what,
                        outcome.error().remedy);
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

Key text_into(std::string& field) {
  return parsed_into(field, [](const std::string& text) { return Result<std::string>(text); });
}

Key list_into(std::vector<std::string>& field) {
  const auto add = [&field](const std::string& text) {
    field.push_back(text);
    return Result<>();
  };
  return {add, true};
}

Key count_into(std::size_t& field, std::size_t least, std::size_t most) {
  return parsed_into(field, [=](const std::string& text) -> Result<std::size_t> {
    const auto count = parse_number<std::size_t>(text);
    if (count && *count >= least && *count <= most) return *count;
    return fail(ErrorKind::bad_input,
                fmt::format("'{}' is not a number from {} to {}", text, least, most));
  });
}

Key duration_into(Nanos& field, Nanos shortest, Nanos longest) {
  return parsed_into(
      field, [=](const std::string& text) { return parse_duration(text, shortest, longest); });
}

Key bytes_into(std::uint64_t& field, std::uint64_t least, std::uint64_t most) {
  return parsed_into(field,
                     [=](const std::string& text) { return parse_bytes(text, least, most); });
}

Result<bool> parse_switch(const std::string& text) {
  bool on = false;
  if (YAML::convert<bool>::decode(YAML::Node(text), on)) return on;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not true or false", text));
}

Keys noting_into(Written& written, Keys keys) {
  for (auto& [name, key] : keys) {
    if (!key.set) continue;
    key.set = [&written, name = name, set = key.set](const std::string& text) {
      written[name].push_back(text);
      return set(text);
    };
  }
  return keys;
}

std::set<std::string> changed_keys(const Written& before, const Written& after) {
  std::set<std::string> changed;
  for (const Written* side : {&before, &after}) {
    for (const auto& [name, unused] : *side) {
      if (value_in(before, name) != value_in(after, name)) changed.insert(name);
    }
  }
  return changed;
}

Result<std::string> read_config_file(const std::string& path, std::string_view flag) {
  auto text = read_file(path, kLargestConfigFile);
  if (!text) return fail(ErrorKind::bad_input, text.error().what, fmt::format("check {}", flag));
  return text;
}

Result<> read_keys(std::string_view text, const std::string& name, Keys keys) {
  Reader reader(std::move(keys), name);
  try {
    for (const YAML::Node& document : load_yaml_documents(text)) {
      if (auto outcome = reader.read_section(document, ""); !outcome) return outcome;
    }
  } catch (const YAML::Exception& error) {
    return reader.error_at(error.mark, "not valid YAML: " + error.msg,
                           "check the quotes, and indent with spaces, not tabs");
  }
  return {};
}

Result<double> parse_threshold(std::string_view text) {
  const auto value = parse_number<double>(text);
  if (value && *value > 0 && *value <= 1) return *value;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not a ratio above 0 and up to 1", text),
              "write 10% as 0.1");
}

}  // namespace whystall
