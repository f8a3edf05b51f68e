#include "host/disks.h"

#include "base/files.h"
#include "base/text.h"
#include "host/fields.h"

namespace whystall {
namespace {

// Columns of /proc/diskstats.
constexpr std::size_t kName = 2;
constexpr std::size_t kReads = 3;
constexpr std::size_t kWrites = 7;
constexpr std::size_t kInFlight = 11;
constexpr std::size_t kBusyMilliseconds = 12;

constexpr std::size_t kMaxRemembered = 16384;

std::uint64_t number(std::string_view word) {
  return parse_number<std::uint64_t>(word).value_or(0);
}

}  // namespace

std::optional<DeviceId> whole_disk(const std::string& directory) {
  const bool partition = read_number(directory + "/partition").has_value();
  return parse_device(read_or_empty(directory + (partition ? "/../dev" : "/dev")));
}

bool DiskReader::is_whole_disk(DeviceId id, std::string_view name) {
  if (whole_.size() > kMaxRemembered) whole_.clear();
  const auto [entry, added] = whole_.try_emplace({id, std::string(name)});
  if (added) {
    entry->second = !read_number(paths_.sys + "/dev/block/" + device_numbers(id) + "/partition");
  }
  return entry->second;
}

std::map<DeviceId, DiskCounters> DiskReader::read() {
  std::map<DeviceId, DiskCounters> disks;
  const std::string text = read_or_empty(paths_.proc + "/diskstats");
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line, " ");
    if (words.size() <= kBusyMilliseconds) continue;
    const DeviceId id = device_id(static_cast<std::uint32_t>(number(words[0])),
                                  static_cast<std::uint32_t>(number(words[1])));
    if (!is_whole_disk(id, words[kName])) continue;

    DiskCounters& disk = disks[id];
    disk.name = words[kName];
    disk.ever_used = number(words[kReads]) > 0 || number(words[kWrites]) > 0;
    // The kernel prints it in 32 bits.
    disk.busy = static_cast<std::uint32_t>(number(words[kBusyMilliseconds])) * kMillisecond;
    if (number(words[kInFlight]) == 0) continue;
    const std::string in_flight =
        read_or_empty(paths_.sys + "/dev/block/" + device_numbers(id) + "/inflight");
    if (const auto counts = split(in_flight); counts.size() == 2) {
      disk.reads_in_flight = number(counts[0]);
      disk.writes_in_flight = number(counts[1]);
    }
  }
  return disks;
}

}  // namespace whystall
