// The agent's YAML file. deploy/whystall.yml lists every key with its default.
#pragma once

#include <string>

#include "config/settings.h"

namespace whystall {

// Errors begin with `name` and the line.
Result<Settings> parse_config(std::string_view text, const std::string& name);
Result<Settings> load_config(const std::string& path);

// Whether a running agent cannot take over a change of this key.
bool takes_restart(const std::string& key);

}  // namespace whystall
