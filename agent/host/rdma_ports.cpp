#include "host/rdma_ports.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "host/fields.h"

namespace whystall {
namespace {

// These bound the threads, open files and series, whatever sysfs holds.
constexpr std::size_t kMostDevices = 64;
constexpr std::size_t kMostPorts = 8;
constexpr std::size_t kMostCountersPerPort = 256;
// A GID table has hundreds of entries, and those in use come first.
constexpr int kGidsToTry = 8;

// InfiniBand's own counters are narrow, and stop at their maximum.
int bits_of(std::string_view name) {
  if (name.ends_with("_data") || name.ends_with("_packets") || name == "port_xmit_wait") return 32;
  if (name == "local_link_integrity_errors" || name == "excessive_buffer_overrun_errors") return 4;
  if (name.starts_with("link_") || name.ends_with("_constraint_errors")) return 8;
  return 16;
}

std::optional<std::size_t> direction_counted_by(std::string_view name) {
  if (name == "port_xmit_data" || name == "tx_bytes") return 0;
  if (name == "port_rcv_data" || name == "rx_bytes") return 1;
  return std::nullopt;
}

std::string last_word_in(const std::string& path) {
  const std::string text = read_or_empty(path);
  const auto words = split(text, " \t\r\n");
  return words.empty() ? "" : std::string(words.back());
}

std::uint64_t rise_of(CounterFile& file) {
  const auto before = file.total();
  file.read();
  return before && file.total() ? *file.total() - *before : 0;
}

}  // namespace

std::uint64_t parse_line_rate(std::string_view text) {
  const auto words = split(text);
  const auto gigabits = words.size() > 1 ? parse_number<double>(words[0]) : std::nullopt;
  if (!gigabits || !(*gigabits > 0 && *gigabits < 1e6) || words[1] != "Gb/sec") return 0;
  return static_cast<std::uint64_t>(*gigabits * 1e9 / 8);
}

std::vector<std::string> RdmaTree::devices() const {
  std::vector<std::string> found;
  for (const DirectoryEntry& device : list_directory(root_)) {
    if (!matches_any(device.name, excluded_)) found.push_back(device.name);
  }
  std::ranges::sort(found);
  found.resize(std::min(found.size(), kMostDevices));
  return found;
}

std::vector<RdmaPortKey> RdmaTree::ports_of(const std::string& device) const {
  std::vector<RdmaPortKey> found;
  for (const DirectoryEntry& port : list_directory(root_ + "/" + device + "/ports")) {
    const auto number = parse_number<std::uint32_t>(port.name);
    if (number && *number <= kMostPorts) found.push_back({device, *number});
  }
  return found;
}

std::string RdmaTree::directory_of(const RdmaPortKey& port) const {
  return root_ + "/" + port.device + "/ports/" + std::to_string(port.port);
}

RdmaPort RdmaTree::describe(const RdmaPortKey& port) const {
  const std::string directory = directory_of(port);
  return {.state = last_word_in(directory + "/state"),
          .link_layer = last_word_in(directory + "/link_layer"),
          .interface = interface_of(port),
          .line_rate = parse_line_rate(read_or_empty(directory + "/rate"))};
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

void PortCounters::add_file(const std::string& folder, const std::string& name) {
  const bool is_standard = folder == "counters";
  const auto direction = direction_counted_by(name);
  // The standard data counters are in words of four bytes, whatever the width of the link.
  CounterFile file(directory_ + "/" + folder + "/" + name, is_standard ? bits_of(name) : 64,
                   is_standard && direction ? 4 : 1);
  const RdmaSign* sign = sign_of(name);
  const bool is_fast = direction || (sign && sign->is_fast);
  if (is_fast != (pace_ == CounterPace::fast)) return;
  if (direction) {
    bytes_.try_emplace(*direction, std::move(file));
  } else if (events_.size() < kMostCountersPerPort) {
    events_.try_emplace(name, Event{std::move(file), sign});
  }
}

void PortCounters::find_files() {
  for (const std::string folder : {"counters", "hw_counters"}) {
    for (const DirectoryEntry& entry : list_directory(directory_ + "/" + folder)) {
      // lifespan is a setting: how long the others are cached for.
      if (entry.name != "lifespan" && !events_.contains(entry.name)) add_file(folder, entry.name);
    }
  }
}

std::array<std::uint64_t, kDirections.size()> PortCounters::read_bytes() {
  std::array<std::uint64_t, kDirections.size()> rises{};
  for (auto& [direction, file] : bytes_) rises[direction] = rise_of(file);
  return rises;
}

std::array<std::uint64_t, kTroubleKinds> PortCounters::read_events() {
  std::array<std::uint64_t, kTroubleKinds> rises{};
  for (auto& [name, event] : events_) {
    const std::uint64_t rise = rise_of(event.file);
    if (event.sign) rises[static_cast<std::size_t>(event.sign->trouble)] += rise;
    if (pace_ == CounterPace::slow) event.file.close();
  }
  return rises;
}

void PortCounters::put_totals(RdmaPort& into) const {
  const auto put = [&](std::string_view name, const CounterFile& file, Counts& counts) {
    if (const auto total = file.total()) counts.named[std::string(name)].total = *total;
    if (file.is_saturated()) into.saturated.emplace(last_component(file.path()));
  };
  for (const auto& [direction, file] : bytes_) put(kDirections[direction], file, into.bytes);
  for (const auto& [name, event] : events_) put(name, event.file, into.events);
}

}  // namespace whystall
