#include "host/mounts.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/text.h"
#include "host/disks.h"
#include "host/fields.h"
#include "host/lustre.h"

namespace whystall {
namespace {

// The kernel writes space, tab, newline and backslash as \ooo.
std::string unescape(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char code = 0;
    const char* digits = text.data() + i + 1;
    const bool escape = text[i] == '\\' && text.size() - i > 3 &&
                        std::from_chars(digits, digits + 3, code, 8).ptr == digits + 3;
    result += escape ? static_cast<char>(code) : text[i];
    if (escape) i += 3;
  }
  return result;
}

std::optional<MountEntry> parse_line(std::string_view line) {
  const std::size_t dash = line.find(" - ");
  if (dash == std::string_view::npos) return std::nullopt;
  const auto mount = split(line.substr(0, dash), " ");
  const auto super = split(line.substr(dash + 3), " ");
  if (mount.size() < 5 || super.size() < 2) return std::nullopt;
  const auto filesystem = parse_device(mount[2]);
  if (!filesystem) return std::nullopt;
  const std::string source = super.size() > 2 ? unescape(super[1]) : "";  // it can be empty
  return MountEntry{*filesystem, unescape(mount[3]),       unescape(mount[4]), unescape(super[0]),
                    source,      std::string(super.back())};
}

DeviceId disk_under(const MountEntry& entry, const HostDirectories& directories) {
  if (const auto disk =
          whole_disk(directories.sys + "/dev/block/" + device_numbers(entry.filesystem))) {
    return *disk;
  }
  // btrfs has an anonymous number, but names a device. GPFS and FUSE name ones that are not there.
  if (!entry.source.starts_with("/dev/")) return 0;
  return whole_disk(directories.sys + "/class/block/" + std::string(last_component(entry.source)))
      .value_or(0);
}

// NFS, SMB and Lustre show it in mountinfo. GPFS, BeeGFS and WEKA do not.
bool runs_over_rdma(const MountEntry& entry) {
  if (entry.type == "lustre") {
    const auto servers = std::string_view(entry.source).substr(0, entry.source.find(":/"));
    return std::ranges::any_of(split(servers, ",:"), [](std::string_view server) {
      return server.find('@') != std::string_view::npos && has_rdma_ports(network_of(server));
    });
  }
  return std::ranges::any_of(split(entry.options, ","), [](std::string_view option) {
    return option == "rdma" || option == "proto=rdma" || option == "proto=rdma6";
  });
}

}  // namespace

std::vector<MountEntry> parse_mountinfo(std::string_view text) {
  std::vector<MountEntry> entries;
  for (const std::string_view line : split(text, "\n")) {
    if (auto entry = parse_line(line)) entries.push_back(std::move(*entry));
  }
  return entries;
}

std::optional<Mount> find_mount(const std::vector<MountEntry>& entries, DeviceId filesystem,
                                const HostDirectories& directories) {
  const MountEntry* best = nullptr;
  for (const MountEntry& entry : entries) {
    if (entry.filesystem != filesystem) continue;
    if (!best || entry.root.size() < best->root.size()) best = &entry;
  }
  if (!best) return std::nullopt;
  return Mount{.point = best->point,
               .type = best->type,
               .disk = disk_under(*best, directories),
               .over_rdma = runs_over_rdma(*best),
               .lustre_name = best->type == "lustre" ? lustre_name_in(best->source) : ""};
}

std::optional<Mount> find_raw_device(DeviceId device, const HostDirectories& directories) {
  const std::string directory = directories.sys + "/dev/block/" + device_numbers(device);
  std::error_code ignored;
  const std::string name = std::filesystem::read_symlink(directory, ignored).filename();
  const auto disk = whole_disk(directory);
  return disk ? std::optional(Mount{"/dev/" + name, "raw", *disk}) : std::nullopt;
}

}  // namespace whystall
