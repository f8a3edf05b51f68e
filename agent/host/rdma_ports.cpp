#include "host/rdma_ports.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "host/fields.h"

namespace whystall {
namespace {

// These bound the open files, the series and the threads that can hang, whatever sysfs holds.
constexpr std::size_t kMostPorts = 128;
constexpr std::size_t kMostPortsOfDevice = 8;
// A GID table has hundreds of entries, and those in use come first.
constexpr int kGidsToTry = 8;

std::string last_word_in(const std::string& path) {
  const std::string text = read_or_empty(path);
  const auto words = split(text, " \t\r\n");
  return words.empty() ? "" : std::string(words.back());
}

}  // namespace

std::uint64_t parse_line_rate(std::string_view text) {
  const auto words = split(text);
  const auto gigabits = words.size() > 1 ? parse_number<double>(words[0]) : std::nullopt;
  if (!gigabits || !(*gigabits > 0 && *gigabits < 1e6) || words[1] != "Gb/sec") return 0;
  return static_cast<std::uint64_t>(*gigabits * 1e9 / 8);
}

int commands_to_query_port(std::string_view link_layer) {
  return link_layer == kInfiniBand ? 5 : link_layer == "Ethernet" ? 2 : 0;
}

std::vector<std::string> RdmaTree::devices() const {
  std::vector<std::string> names;
  for (DirectoryEntry& device : list_directory(root_)) {
    if (!matches_any(device.name, excluded_)) names.push_back(std::move(device.name));
  }
  return names;
}

std::vector<RdmaPortKey> RdmaTree::ports() const {
  std::vector<RdmaPortKey> found;
  for (const std::string& device : devices()) {
    for (const DirectoryEntry& port : list_directory(root_ + "/" + device + "/ports")) {
      const auto number = parse_number<std::uint32_t>(port.name);
      if (number && *number <= kMostPortsOfDevice) found.push_back({device, *number});
    }
  }
  std::ranges::sort(found);
  found.resize(std::min(found.size(), kMostPorts));
  return found;
}

std::string RdmaTree::directory_of(const RdmaPortKey& port) const {
  return root_ + "/" + port.device + "/ports/" + std::to_string(port.port);
}

std::string RdmaTree::link_layer_of(const RdmaPortKey& port) const {
  return last_word_in(directory_of(port) + "/link_layer");
}

std::string RdmaTree::state_of(const RdmaPortKey& port) const {
  return last_word_in(directory_of(port) + "/state");
}

std::uint64_t RdmaTree::line_rate_of(const RdmaPortKey& port) const {
  return parse_line_rate(read_or_empty(directory_of(port) + "/rate"));
}

// The card's own interface comes first: a GID may name a bond or a VLAN, which counts no pauses.
std::string RdmaTree::interface_of(const RdmaPortKey& port) const {
  const std::string own = root_ + "/" + port.device + "/device/net/";
  std::vector<std::string> matching;
  for (const DirectoryEntry& entry : list_directory(own)) {
    if (read_number(own + entry.name + "/dev_port").value_or(0) + 1 == port.port)
      matching.push_back(entry.name);
  }
  if (matching.size() == 1) return matching[0];
  for (int gid = 0; gid < kGidsToTry; ++gid) {
    std::string name = last_word_in(directory_of(port) + "/gid_attrs/ndevs/" + std::to_string(gid));
    if (!name.empty()) return name;
  }
  return {};
}

}  // namespace whystall
