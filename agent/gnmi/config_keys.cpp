#include "gnmi/config_keys.h"

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "gnmi/values.h"

namespace whystall::gnmi {
namespace {

// The text is not repeated in the error, since it may be a URL with a password.
Result<std::string> parse_switch_address(const std::string& text) {
  const auto address = parse_listen_address(text);
  const bool is_plain = std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(".-_:[]").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (is_plain && address && !address->host.empty() && address->port != 0) return text;
  return fail(ErrorKind::bad_input, "this is not a host and port",
              "write it like leaf1.example.net:9339, 10.0.0.1:9339 or \"[fd00::1]:9339\"");
}

Result<std::optional<Encoding>> parse_encoding(const std::string& text) {
  if (text == "json") return Encoding::json;
  if (text == "json_ietf") return Encoding::json_ietf;
  if (text == "proto") return Encoding::proto;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not json, json_ietf or proto", text));
}

Result<double> parse_scale(const std::string& text) {
  const auto scale = parse_number<double>(text);
  if (scale && *scale > 0 && std::isfinite(*scale)) return *scale;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not a number above 0", text));
}

Result<PortAddress> parse_port_address(std::string_view text) {
  const std::size_t equals = text.rfind('=');
  if (equals != std::string_view::npos) {
    const std::string_view interface = trimmed(text.substr(0, equals));
    const auto address = plain_address(trimmed(text.substr(equals + 1)));
    if (address && !interface.empty()) return PortAddress{std::string(interface), *address};
  }
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not a port and its address", text),
              "write it like swp1=10.1.1.1 or lo=10.0.0.7/32");
}

Key addresses_into(std::vector<PortAddress>& addresses) {
  return {[&addresses](const std::string& text) {
            return parse_port_address(text).map(
                [&](const PortAddress& address) { addresses.push_back(address); });
          },
          true};
}

template <typename Section>
Key sections_into(std::vector<Section>& sections, Keys (*keys)(Section&), Section start = {}) {
  return {.next_section = [&sections, keys, start] { return keys(sections.emplace_back(start)); }};
}

Keys leaf_keys(LeafSpec& leaf) {
  return {{"path", text_into(leaf.path)},
          {"metric", text_into(leaf.metric)},
          {"labels", list_into(leaf.labels)},
          {"scale", parsed_into(leaf.scale, parse_scale)}};
}

Keys group_keys(GroupSpec& group) {
  return {{"name", text_into(group.name)},
          {"enabled", parsed_into(group.enabled, parse_switch)},
          {"by_alias", parsed_into(group.by_alias, parse_switch)},
          {"target", text_into(group.target)},
          {"origin", text_into(group.origin)},
          {"subscribe", list_into(group.subscribe)},
          {"leaves", sections_into(group.leaves, leaf_keys)}};
}

Keys profile_keys(ProfileSpec& profile) {
  return {{"name", text_into(profile.name)},
          {"extends", text_into(profile.extends)},
          {"encoding", parsed_into(profile.encoding, parse_encoding)},
          {"connection_per_group", parsed_into(profile.connection_per_group, parse_switch)},
          {"groups", sections_into(profile.groups, group_keys)}};
}

Keys inherited_keys(SwitchConfig& one) {
  return {{"profile", text_into(one.profile_name)},
          {"username", text_into(one.username)},
          {"password_file", text_into(one.password_file)},
          {"tls.ca_file", text_into(one.tls.authority)},
          {"tls.cert_file", text_into(one.tls.certificate)},
          {"tls.key_file", text_into(one.tls.key)},
          {"tls.server_name", text_into(one.server_name)},
          {"clear_text", parsed_into(one.clear_text, parse_switch)},
          {"interval", duration_into(one.interval, 100 * kMillisecond, 300 * kSecond)},
          {"max_backoff", duration_into(one.max_backoff, kSecond, 3600 * kSecond)},
          {"max_message", bytes_into(one.max_message, 1 << 10, 64 << 20)},
          {"max_series", count_into(one.max_series, 1, 1'000'000)}};
}

Keys switch_keys(SwitchConfig& one) {
  Keys keys = inherited_keys(one);
  keys["name"] = text_into(one.name);
  keys["address"] = parsed_into(one.address, parse_switch_address);
  keys["addresses"] = addresses_into(one.addresses);
  return keys;
}

}  // namespace

Keys keys_of(Config& config, const SwitchConfig& defaults) {
  Keys keys{
      {"switches", sections_into(config.switches, switch_keys, defaults)},
      {"profiles", sections_into(config.profiles, profile_keys)},
  };
  keys.merge(web_keys(config.web));
  keys.merge(otlp_keys(config.otlp));
  for (auto& [name, key] : inherited_keys(config.defaults)) keys["defaults." + name] = key;
  return keys;
}

}  // namespace whystall::gnmi
