#include "gnmi/config.h"

#include <set>

#include <fmt/format.h>

#include "base/maps.h"
#include "base/text.h"
#include "gnmi/config_keys.h"

namespace whystall::gnmi {
namespace {

using Profiles = std::map<std::string, std::shared_ptr<const Profile>>;

// Whether that line, or one beside it, speaks of a user or a password.
bool is_near_credentials(std::string_view text, std::size_t line) {
  std::size_t number = 0;
  for (const std::string_view here : lines_of(text)) {
    if (++number > line + 1) break;
    if (number + 1 >= line && matches_any(lower_case(here), {"*pass*", "*user*", "*secret*"}))
      return true;
  }
  return false;
}

// Errors quote what they find, and someone may have typed a password into the file by mistake. This
// removes the quotation from an error near such a line.
Error without_credentials(Error error, std::string_view text, const std::string& name) {
  std::string& what = error.what;
  const std::size_t line_at = name.size() + 1;
  const std::size_t line_end = what.find(": ", line_at);
  const auto line = parse_number<std::size_t>(what.substr(line_at, line_end - line_at));
  if (line && !is_near_credentials(clean_saved_text(text), *line)) return error;
  for (const std::string_view start : {": unknown key", ": not valid YAML"}) {
    if (what.find(start, line_at) == line_end) what.resize(line_end + start.size());
  }
  // A quotation at the very start is the name of one of our keys.
  const std::size_t quote = what.find('\'', line_at);
  if (quote != std::string::npos && quote != line_end + 2)
    what.replace(quote, what.rfind('\'') + 1 - quote, "the value");
  return error;
}

Result<Profiles> compile_profiles(const std::vector<ProfileSpec>& written) {
  std::map<std::string, ProfileSpec> specs;
  for (const ProfileSpec& spec : built_in_profiles()) specs[spec.name] = spec;
  for (const ProfileSpec& spec : written) {
    if (spec.name.empty()) return fail(ErrorKind::bad_input, "a profile has no name");
    const ProfileSpec* base = find_in(specs, spec.extends.empty() ? spec.name : spec.extends);
    if (!base && !spec.extends.empty()) {
      return fail(ErrorKind::bad_input,
                  fmt::format("profile '{}' extends the unknown '{}'", spec.name, spec.extends),
                  "name a built-in profile, or one further up");
    }
    specs[spec.name] = extended(base ? *base : ProfileSpec{}, spec);
  }
  Profiles profiles;
  for (const auto& [name, spec] : specs) {
    auto profile = compile_profile(spec);
    if (!profile) return Failure(profile.error());
    profiles[name] = std::make_shared<const Profile>(std::move(*profile));
  }
  return profiles;
}

Result<> complete_switch(SwitchConfig& one, const Profiles& profiles) {
  const auto mistake = [&](std::string_view what, std::string remedy) {
    return fail(ErrorKind::bad_input, fmt::format("switch '{}' {}", one.name, what),
                std::move(remedy));
  };
  if (one.address.empty()) return mistake("has no address", "add one, like 10.0.0.1:9339");
  if (one.username.empty() != one.password_file.empty())
    return mistake("has half a login", "give both username and password_file, or neither");
  if (one.tls.certificate.empty() != one.tls.key.empty())
    return mistake("has half a certificate",
                   "give both tls.cert_file and tls.key_file, or neither");
  one.profile = value_in(profiles, one.profile_name);
  if (one.profile) return {};
  std::vector<std::string_view> names;
  for (const auto& [name, unused] : profiles) names.push_back(name);
  return mistake("has an unknown profile", fmt::format("choose from {}", fmt::join(names, ", ")));
}

Result<> complete_config(Config& config) {
  const auto profiles = compile_profiles(config.profiles);
  if (!profiles) return Failure(profiles.error());
  if (config.switches.empty())
    return fail(ErrorKind::bad_input, "there are no switches", "list them under 'switches:'");
  std::set<std::string> names;
  for (SwitchConfig& one : config.switches) {
    if (one.name.empty() || one.name != printable(one.name)) {
      return fail(ErrorKind::bad_input, fmt::format("switch {} needs a name", names.size() + 1),
                  "give it the name that it announces over LLDP");
    }
    if (!names.insert(one.name).second)
      return fail(ErrorKind::bad_input, fmt::format("two switches are named '{}'", one.name));
    if (auto completed = complete_switch(one, *profiles); !completed) return completed;
  }
  return {};
}

}  // namespace

Result<Config> parse_config(std::string_view text, const std::string& name) {
  // The text is read twice, since the defaults may come after the switches.
  Config first;
  Config config;
  const auto read = read_keys(text, name, keys_of(first, {})).and_then([&] {
    return read_keys(text, name, keys_of(config, first.defaults));
  });
  if (!read) return Failure(without_credentials(read.error(), text, name));
  if (const auto completed = complete_config(config); !completed) {
    return fail(ErrorKind::bad_input, name + ": " + completed.error().what,
                completed.error().remedy);
  }
  return config;
}

}  // namespace whystall::gnmi
