// Reads a YAML file by a table of the keys that it may hold.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace whystall {

// Far more than any settings take, so that a wrong name, such as /dev/zero, fails at once.
inline constexpr std::size_t kLargestConfigFile = 1 << 20;
struct Key;
using Keys = std::map<std::string, Key>;  // by dotted name, such as "web.listen_address"

struct Key {
  std::function<Result<>(const std::string& value)> set;
  bool is_list = false;
  // In place of `set`, for a list of sections: begins the next one, and returns its keys.
  std::function<Keys()> next_section;
  // In place of `set`, for a section whose names are the user's to choose.
  std::function<Result<>(const std::string& name, const std::string& value)> set_entry;
};

template <typename T, typename Parse>
Key parsed_into(T& field, Parse parse) {
  return {[&field, parse](const std::string& text) {
    return parse(text).map([&](const T& value) { field = value; });
  }};
}

Key text_into(std::string& field);
Key list_into(std::vector<std::string>& field);
Key count_into(std::size_t& field, std::size_t least, std::size_t most);
Key duration_into(Nanos& field, Nanos shortest, Nanos longest);
Key bytes_into(std::uint64_t& field, std::uint64_t least, std::uint64_t most);
Result<double> parse_threshold(std::string_view text);
Result<bool> parse_switch(const std::string& text);

// The values as they were written, by key. It shows what a reload has changed.
using Written = std::map<std::string, std::vector<std::string>>;
// Wraps each key, so that the values that it is given are also noted in `written`.
Keys noting_into(Written& written, Keys keys);
std::set<std::string> changed_keys(const Written& before, const Written& after);

Result<std::string> read_config_file(const std::string& path,
                                     std::string_view flag = "--config.file");

// Errors begin with `name` and the line.
Result<> read_keys(std::string_view text, const std::string& name, Keys keys);

}  // namespace whystall
