// The programs and libraries that a process has mapped.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace whystall {

struct MappedFile {
  struct Id {
    std::string device;
    std::uint64_t inode = 0;

    auto operator<=>(const Id&) const = default;
  };

  Id id;
  std::string name;  // without its folder
  // Under /proc/PID. It leads to the mapped file even if that was replaced or is in a container.
  std::string link;
  // The address of this mapping of it, less the mapping's offset in the file.
  std::uint64_t origin = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  bool is_private_and_read_only = false;
};

// Each mapping of a file's code, in the order of /proc/PID/maps.
std::vector<MappedFile> parse_code_mappings(std::string_view maps);

// Only the first of each file.
std::vector<MappedFile> parse_mapped_code(std::string_view maps);

}  // namespace whystall
