// The messages that a switch sends.
#pragma once

#include <protozero/pbf_writer.hpp>

#include "gnmi/pattern.h"

namespace whystall::gnmi {

using protozero::pbf_writer;

// Field numbers are spelled out here, so that they check those of the decoder.
template <typename Write>
std::string message_of(Write write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

inline std::string bytes_field(std::uint32_t number, const std::string& bytes) {
  return message_of([&](pbf_writer& writer) { writer.add_string(number, bytes); });
}

inline std::string path_bytes(std::string_view text) {
  std::string bytes;
  for (const Pattern::Step& step : parse_pattern(text).value_or(Pattern{}).steps) {
    std::string element = bytes_field(1, step.name.literals[0]);
    for (const Pattern::Key& key : step.keys)
      element += bytes_field(2, bytes_field(1, key.name) + bytes_field(2, key.value.literals[0]));
    bytes += bytes_field(3, element);
  }
  return bytes;
}

inline std::string as_text(const std::string& text) { return bytes_field(1, text); }
inline std::string as_json(const std::string& text) { return bytes_field(11, text); }

inline std::string update_of(std::string_view prefix, std::string_view path,
                             const std::string& value) {
  return bytes_field(1,
                     bytes_field(2, path_bytes(prefix)) +
                         bytes_field(4, bytes_field(1, path_bytes(path)) + bytes_field(3, value)));
}

inline std::string delete_of(std::string_view path) {
  return bytes_field(1, bytes_field(5, path_bytes(path)));
}

inline std::string sync_message() {
  return message_of([](pbf_writer& writer) { writer.add_bool(3, true); });
}

}  // namespace whystall::gnmi
