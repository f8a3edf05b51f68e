// A stand-in for /sys/class/infiniband, which logs the commands that each read would send to a
// card.
//
//   rdma_sysfs BACKING LOG MOUNTPOINT [FUSE OPTIONS]
//
// BACKING has the same tree in plain files. Each device in it also has a file `driver`, which says
// mlx5 or efa, and may have a file `restricted`. Each line of LOG is "NANOSECONDS DEVICE COMMANDS
// FAILED". It follows core/sysfs.c and hw/mlx5/{mad,counters,main}.c of drivers/infiniband in Linux
// 6.12, and efa_verbs.c of amzn-drivers. Run it with -s, since it takes no locks.
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>

namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

struct Refresh {
  Clock::time_point time;
  std::map<std::string, std::string> values;
};

std::string backing;
int log_file = -1;
std::map<fs::path, Refresh> refreshes;  // by folder

std::string line_in(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// The fields of PortCounters. The other files come from PortCountersExtended, and have 64 bits.
std::optional<int> narrow_bits(const std::string& name) {
  static const std::map<std::string, int> bits{{"symbol_error", 16},
                                               {"link_error_recovery", 8},
                                               {"link_downed", 8},
                                               {"port_rcv_errors", 16},
                                               {"port_rcv_remote_physical_errors", 16},
                                               {"port_rcv_switch_relay_errors", 16},
                                               {"port_xmit_discards", 16},
                                               {"port_xmit_constraint_errors", 8},
                                               {"port_rcv_constraint_errors", 8},
                                               {"local_link_integrity_errors", 4},
                                               {"excessive_buffer_overrun_errors", 4},
                                               {"VL15_dropped", 16},
                                               {"port_xmit_wait", 32}};
  const auto found = bits.find(name);
  return found == bits.end() ? std::nullopt : std::optional(found->second);
}

class Device {
 public:
  explicit Device(const std::string& name)
      : name_(name),
        is_efa_(line_in(backing + "/" + name + "/driver") == "efa"),
        is_restricted_(fs::exists(backing + "/" + name + "/restricted")) {}

  // Absent if the driver's command fails.
  std::optional<std::string> show(const fs::path& file) const {
    const std::string name = file.filename();
    const fs::path folder = file.parent_path();
    if (folder.filename() == "counters") return show_standard(file);
    if (folder.filename() == "hw_counters" && name != "lifespan") return show_cached(file);
    // Both query the whole port. EFA answers from memory.
    if ((name == "state" || name == "rate") && !is_efa_)
      issue(line_in(folder / "link_layer") == "InfiniBand" ? 5 : 2, false);
    return line_in(file);
  }

 private:
  void issue(int commands, bool fails) const {
    const std::chrono::nanoseconds now = Clock::now().time_since_epoch();
    ::dprintf(log_file, "%ld %s %d %d\n", now.count(), name_.c_str(), commands, fails ? 1 : 0);
  }

  // A restricted function refuses to read a register, which is where the narrow counters are.
  std::optional<std::string> show_standard(const fs::path& file) const {
    const auto bits = narrow_bits(file.filename());
    issue(1, bits && is_restricted_);
    if (!bits) return line_in(file);
    if (is_restricted_) return std::nullopt;
    return std::to_string(std::min(std::stoull(line_in(file)), (1ULL << *bits) - 1));
  }

  // One refresh renews the whole folder. One that fails is not cached.
  std::optional<std::string> show_cached(const fs::path& file) const {
    const fs::path folder = file.parent_path();
    Refresh& refresh = refreshes[folder];
    const std::chrono::milliseconds lifespan(std::stoi(line_in(folder / "lifespan")));
    if (Clock::now() > refresh.time + lifespan) {
      // mlx5 asks for the queue counters, then a register, and then those of congestion control.
      issue(is_efa_ ? 5 : is_restricted_ ? 2 : 3, is_restricted_);
      if (is_restricted_) return std::nullopt;
      for (const fs::path& each : fs::directory_iterator(folder))
        refresh.values[each.filename()] = line_in(each);
      refresh.time = Clock::now();
    }
    return refresh.values[file.filename()];
  }

  std::string name_;
  bool is_efa_;
  bool is_restricted_;
};

void* configure(fuse_conn_info* /*connection*/, fuse_config* config) {
  config->direct_io = 1;
  config->entry_timeout = config->attr_timeout = 3600;
  return nullptr;
}

int get_attributes(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  return ::lstat((backing + path).c_str(), status) == 0 ? 0 : -errno;
}

int list(const char* path, void* listing, fuse_fill_dir_t fill, off_t /*offset*/,
         fuse_file_info* /*file*/, fuse_readdir_flags /*flags*/) {
  std::error_code error;
  for (const fs::path& each : fs::directory_iterator(backing + path, error))
    fill(listing, each.filename().c_str(), nullptr, 0, {});
  return -error.value();
}

// sysfs asks the driver only for a read from the start.
int read_file(const char* path, char* data, size_t size, off_t offset, fuse_file_info* /*file*/) {
  if (offset > 0) return 0;
  const auto text = Device(*std::next(fs::path(path).begin())).show(backing + path);
  return text ? static_cast<int>((*text + "\n").copy(data, size)) : -EINVAL;
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 4) {
    std::fputs("usage: rdma_sysfs BACKING LOG MOUNTPOINT [FUSE OPTIONS]\n", stderr);
    return 2;
  }
  backing = arguments[1];
  log_file = ::open(arguments[2], O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  if (log_file < 0) {
    std::perror(arguments[2]);
    return 1;
  }
  fuse_operations operations{};
  operations.init = configure;
  operations.getattr = get_attributes;
  operations.readdir = list;
  operations.read = read_file;
  arguments[2] = arguments[0];
  return fuse_main(count - 2, arguments + 2, &operations, nullptr);
}
