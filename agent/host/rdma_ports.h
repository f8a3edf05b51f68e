// RDMA ports, as sysfs shows them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "frame/rdma.h"
#include "host/directories.h"
#include "host/hardware_counter.h"

namespace whystall {

// "400 Gb/sec (4X NDR)" in bytes a second; 0 if it is no rate.
std::uint64_t parse_line_rate(std::string_view text);

class RdmaTree {
 public:
  // Nothing under a device whose name matches an excluded pattern is ever opened.
  RdmaTree(const HostDirectories& directories, std::vector<std::string> excluded)
      : root_(directories.sys + "/class/infiniband"), excluded_(std::move(excluded)) {}

  std::vector<std::string> devices() const;
  std::vector<RdmaPortKey> ports_of(const std::string& device) const;
  std::string directory_of(const RdmaPortKey& port) const;

  // All but the counters.
  RdmaPort describe(const RdmaPortKey& port) const;
  std::string interface_of(const RdmaPortKey& port) const;  // empty if it has none

 private:
  std::string root_;
  std::vector<std::string> excluded_;
};

// How often a counter is read: bytes and the first signs of loss and congestion many times a
// second, and all the others once.
enum class CounterPace { fast, slow };

// Some of one port's counters. Drivers differ, so it takes whatever files there are.
class PortCounters {
 public:
  PortCounters(std::string directory, CounterPace pace)
      : directory_(std::move(directory)), pace_(pace) {}

  void find_files();

  // Each returns by how much the counters rose.
  std::array<std::uint64_t, kDirections.size()> read_bytes();
  std::array<std::uint64_t, kTroubleKinds> read_events();

  bool counts_bytes() const { return !bytes_.empty(); }
  void put_totals(RdmaPort& into) const;

 private:
  struct Event {
    CounterFile file;
    const RdmaSign* sign = nullptr;
  };

  void add_file(const std::string& folder, const std::string& name);

  std::string directory_;
  CounterPace pace_;
  std::map<std::size_t, CounterFile> bytes_;  // by direction
  std::map<std::string, Event> events_;
};

}  // namespace whystall
