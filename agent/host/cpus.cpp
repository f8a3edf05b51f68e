#include "host/cpus.h"

#include <sched.h>
#include <unistd.h>

#include <array>

#include "base/text.h"

namespace whystall {

std::map<std::uint32_t, Nanos> parse_cpu_busy(std::string_view proc_stat, Nanos now) {
  constexpr std::size_t kIdle = 4;
  constexpr std::size_t kIoWait = 5;
  constexpr std::uint64_t kMaxTicks = std::uint64_t{1} << 38;  // 87 years
  const Nanos tick = kSecond / ::sysconf(_SC_CLK_TCK);

  std::map<std::uint32_t, Nanos> busy;
  for (const std::string_view line : split(proc_stat, "\n")) {
    if (!line.starts_with("cpu")) continue;
    const auto words = split(line, " ");
    if (words.size() <= kIoWait) continue;
    const auto cpu = parse_number<std::uint32_t>(words[0].substr(3));
    const auto idle = parse_number<std::uint64_t>(words[kIdle]);
    const auto io_wait = parse_number<std::uint64_t>(words[kIoWait]);
    if (!cpu || !idle || !io_wait || *idle > kMaxTicks || *io_wait > kMaxTicks) continue;
    busy[*cpu] = now - static_cast<Nanos>(*idle + *io_wait) * tick;
  }
  return busy;
}

std::vector<std::uint32_t> allowed_cpus(Pid pid) {
  std::array<cpu_set_t, 8> mask{};  // the kernel's limit of 8,192 CPUs
  std::vector<std::uint32_t> cpus;
  if (::sched_getaffinity(static_cast<pid_t>(pid), sizeof(mask), mask.data()) != 0) return cpus;
  const auto count = static_cast<std::size_t>(CPU_COUNT_S(sizeof(mask), mask.data()));
  for (std::uint32_t cpu = 0; cpus.size() < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace whystall
