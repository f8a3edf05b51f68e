#include "host/disks.h"

#include "base/files.h"
#include "base/maps.h"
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
constexpr std::size_t kDiscards = 14;
constexpr std::size_t kFlushes = 18;
constexpr std::size_t kSectorsAfterCount = 2;
constexpr std::uint64_t kSectorBytes = 512;

// Shapes are read again after this long, since volumes are renamed and arrays change their members.
constexpr Nanos kShapesLast = 30 * kSecond;

std::uint64_t number(std::string_view word) {
  return parse_number<std::uint64_t>(word).value_or(0);
}

void add_completed(const std::vector<std::string_view>& words, Completed& completed) {
  constexpr std::array kColumns{kReads, kWrites, kFlushes, kDiscards};  // as in kBlockOpNames
  for (std::size_t op = 0; op < kColumns.size(); ++op) {
    const std::size_t column = kColumns[op];
    if (column < words.size()) completed[op].requests += number(words[column]);
    if (column != kFlushes && column + kSectorsAfterCount < words.size())
      completed[op].bytes += number(words[column + kSectorsAfterCount]) * kSectorBytes;
  }
}

}  // namespace

std::optional<DeviceId> whole_disk(const std::string& directory) {
  const bool partition = read_number(directory + "/partition").has_value();
  return parse_device(read_or_empty(directory + (partition ? "/../dev" : "/dev")));
}

std::string nvme_namespace_of(std::string_view name) {
  if (!name.starts_with("nvme")) return {};
  const std::size_t controller = name.find('c');
  const std::size_t volume = name.find('n', controller);
  if (volume == std::string_view::npos) return {};
  return std::string(name.substr(0, controller)) + std::string(name.substr(volume));
}

const DiskReader::Shape& DiskReader::shape_of(DeviceId id, std::string_view name) {
  const auto [entry, added] = shapes_.try_emplace({id, std::string(name)});
  Shape& shape = entry->second;
  // A stacked device is listed before it has its members.
  const bool may_be_stacked = name.starts_with("dm-") || name.starts_with("md");
  if (!added && !(may_be_stacked && shape.is_whole && shape.members.empty())) return shape;

  const std::string directory = directories_.sys + "/dev/block/" + device_numbers(id);
  shape = {!read_number(directory + "/partition"), std::string(name), {}};
  if (!shape.is_whole) return shape;
  const std::string mapped = read_or_empty(directory + "/dm/name");
  if (const auto lines = split(mapped, "\n"); !lines.empty()) shape.name = lines[0];
  for (const DirectoryEntry& member : list_directory(directory + "/slaves")) {
    if (const auto disk = whole_disk(directory + "/slaves/" + member.name))
      shape.members.push_back(*disk);
  }
  std::ranges::sort(shape.members);
  shape.members.erase(std::ranges::unique(shape.members).begin(), shape.members.end());
  return shape;
}

std::map<DeviceId, DiskCounters> DiskReader::read(Nanos now) {
  if (now - shapes_read_at_ > kShapesLast) {
    shapes_.clear();
    shapes_read_at_ = now;
  }
  std::map<DeviceId, DiskCounters> disks;
  std::map<std::string, DiskCounters> nvme_paths;
  std::map<std::string, Completed> on_nvme_paths;
  completed_.clear();
  const std::string text = read_or_empty(directories_.proc + "/diskstats");
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line, " ");
    if (words.size() <= kBusyMilliseconds) continue;
    const DeviceId id = device_id(static_cast<std::uint32_t>(number(words[0])),
                                  static_cast<std::uint32_t>(number(words[1])));
    const Shape& shape = shape_of(id, words[kName]);
    if (!shape.is_whole) continue;

    const std::string reached = nvme_namespace_of(words[kName]);
    DiskCounters& disk = reached.empty() ? disks[id] : nvme_paths[reached];
    add_completed(words, reached.empty() ? completed_[id] : on_nvme_paths[reached]);
    disk.name = shape.name;
    disk.members = shape.members;
    disk.ever_used |= number(words[kReads]) > 0 || number(words[kWrites]) > 0;
    // The kernel prints it in 32 bits.
    disk.busy += static_cast<std::uint32_t>(number(words[kBusyMilliseconds])) * kMillisecond;
    if (number(words[kInFlight]) == 0) continue;
    const std::string in_flight =
        read_or_empty(directories_.sys + "/dev/block/" + device_numbers(id) + "/inflight");
    if (const auto counts = split(in_flight); counts.size() == 2) {
      disk.reads_in_flight = number(counts[0]);
      disk.writes_in_flight = number(counts[1]);
    }
  }
  // Before Linux 6.2 only the paths of an NVMe namespace keep these figures.
  for (auto& [id, disk] : disks) {
    const DiskCounters* paths = find_in(nvme_paths, disk.name);
    if (!paths || disk.ever_used) continue;
    disk.ever_used = paths->ever_used;
    disk.busy = paths->busy;
    completed_[id] = on_nvme_paths.at(disk.name);
  }
  return disks;
}

}  // namespace whystall
