#include "host/mappings.h"

#include <set>

#include "base/text.h"

namespace whystall {
namespace {

// maps pads its addresses, and map_files does not.
std::string without_padding(std::string_view address) {
  return std::string(address.substr(std::min(address.find_first_not_of('0'), address.size() - 1)));
}

std::uint64_t hexadecimal(std::string_view text) {
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

}  // namespace

std::vector<MappedFile> parse_code_mappings(std::string_view maps) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::vector<MappedFile> files;
  for (std::string_view line : split(maps, "\n")) {
    const std::size_t path = line.find('/');
    if (path == std::string_view::npos) continue;
    const auto fields = split(line.substr(0, path), " ");
    if (fields.size() != 5 || fields[1].find('x') == std::string_view::npos) continue;
    const auto range = split(fields[0], "-");
    const auto inode = parse_number<std::uint64_t>(fields[4]);
    if (range.size() != 2 || !inode) continue;
    if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
    const MappedFile::Id id{std::string(fields[3]), *inode};
    files.push_back({id, std::string(last_component(line)),
                     "map_files/" + without_padding(range[0]) + "-" + without_padding(range[1]),
                     hexadecimal(range[0]) - hexadecimal(fields[2]), hexadecimal(range[0]),
                     hexadecimal(range[1]), fields[1] == "r-xp"});
  }
  return files;
}

std::vector<MappedFile> parse_mapped_code(std::string_view maps) {
  std::vector<MappedFile> files;
  std::set<MappedFile::Id> seen;
  for (MappedFile& file : parse_code_mappings(maps)) {
    if (seen.insert(file.id).second) files.push_back(std::move(file));
  }
  return files;
}

}  // namespace whystall
