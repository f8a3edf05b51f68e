// Answers ethtool's requests for statistics as mlx5 does, when it is preloaded.
//
// The counters of interface NAME are the files of $STAND_IN_ETHTOOL/NAME/. The commands that the
// driver would issue go to $STAND_IN_COMMANDS, in the form of tools/rdma_sysfs.cpp. They are
// counted from mlx5/core/en_stats.c in Linux 6.12, for a card that has every group of counters.
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

namespace {

namespace fs = std::filesystem;

// Which pause counters exist depends on the settings of PFC and of global pauses. The driver asks
// for both whenever it counts, names or fills in its counters.
constexpr int kPauseSettings = 2;
// Two queue counters, the vNIC, the vport, three standard groups, two physical ones, the extended
// one, PCIe, eight priorities, and two groups for each of eight traffic classes.
constexpr int kUpdate = 2 + 1 + 1 + 3 + 2 + 1 + 1 + 8 + 2 * 8;

void issue(const char* interface, int commands) {
  const int log = ::open(std::getenv("STAND_IN_COMMANDS"), O_WRONLY | O_APPEND | O_CLOEXEC);
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  ::dprintf(log, "%ld %s %d 0\n", now.count(), interface, commands);
  ::close(log);
}

int answer(const fs::path& folder, const ifreq& request) {
  const std::set<fs::path> files{fs::directory_iterator(folder), fs::directory_iterator()};
  const auto count = static_cast<std::uint32_t>(files.size());
  void* data = request.ifr_data;
  std::size_t place = 0;
  switch (*static_cast<std::uint32_t*>(data)) {
    case ETHTOOL_GSSET_INFO:
      issue(request.ifr_name, kPauseSettings);
      static_cast<ethtool_sset_info*>(data)->data[0] = count;
      return 0;
    case ETHTOOL_GSTRINGS: {
      issue(request.ifr_name, 2 * kPauseSettings);
      auto* names = static_cast<ethtool_gstrings*>(data);
      names->len = count;
      for (const fs::path& file : files) {
        std::snprintf(reinterpret_cast<char*>(names->data) + ETH_GSTRING_LEN * place++,
                      ETH_GSTRING_LEN, "%s", file.filename().c_str());
      }
      return 0;
    }
    case ETHTOOL_GSTATS: {
      issue(request.ifr_name, kUpdate + 2 * kPauseSettings);
      auto* values = static_cast<ethtool_stats*>(data);
      values->n_stats = count;
      for (const fs::path& file : files) std::ifstream(file) >> values->data[place++];
      return 0;
    }
    default:
      errno = EOPNOTSUPP;
      return -1;
  }
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int ioctl(int descriptor, unsigned long command,
                                                            void* argument) {
  const char* root = std::getenv("STAND_IN_ETHTOOL");
  if (root && command == SIOCETHTOOL) {
    const ifreq& request = *static_cast<ifreq*>(argument);
    const fs::path folder = fs::path(root) / request.ifr_name;
    if (fs::exists(folder)) return answer(folder, request);
  }
  return static_cast<int>(::syscall(SYS_ioctl, descriptor, command, argument));
}
