// The files of tests/data/pasted.
#pragma once

#include <filesystem>
#include <map>

#include "base/files.h"

namespace whystall {

inline const std::filesystem::path kPastedFolder = SOURCE_DIR "/tests/data/pasted";

// Their texts, by their paths.
inline std::map<std::filesystem::path, std::string> pasted_reports() {
  std::map<std::filesystem::path, std::string> texts;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kPastedFolder)) {
    const std::string name = entry.path().filename();
    if (entry.is_regular_file() && name != "expected.json" && name != "README.md" &&
        name[0] != '.') {
      texts[entry.path()] = read_file(entry.path()).value();
    }
  }
  return texts;
}

}  // namespace whystall
