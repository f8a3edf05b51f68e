#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/time.h"
#include "frame/counts.h"
#include "host/hardware_counter.h"

namespace whystall {

// Whether it counts pauses, discards or bit errors. Only the names of the mlx5 driver are known.
bool is_health_counter(std::string_view name);

// What mlx5 sends to its firmware for one read, with the counting and naming of the counters.
inline constexpr int kCommandsForEthtool = 45;

// Some of what `ethtool -S` shows for one interface. A read takes the kernel's lock on all network
// configuration, and may wait seconds for it.
class EthtoolCounters {
 public:
  // Keeps the health counters, and those that match `also`.
  EthtoolCounters(std::string interface, std::vector<std::string> also)
      : interface_(std::move(interface)), also_(std::move(also)) {}

  const std::string& interface() const { return interface_; }

  // The socket says which network namespace.
  bool exists(const Descriptor& socket) const;
  Counts read(const Descriptor& socket);

 private:
  bool ask(const Descriptor& socket, unsigned long command, void* request) const;
  std::uint32_t count_counters(const Descriptor& socket) const;
  void learn_names(const Descriptor& socket, std::uint32_t count);

  std::string interface_;
  std::vector<std::string> also_;
  std::uint32_t count_ = 0;
  Nanos named_at_ = 0;
  std::map<std::string, std::size_t> places_;
  std::map<std::string, Unwrapper> totals_;
};

}  // namespace whystall
