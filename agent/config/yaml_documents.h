#pragma once

#include <string_view>
#include <vector>

#include <yaml-cpp/yaml.h>

namespace whystall {

// The documents in a file as people save it. Throws YAML::Exception, as yaml-cpp does.
std::vector<YAML::Node> load_yaml_documents(std::string_view saved_text);

}  // namespace whystall
