// One RDMA port's counter files, and what reading them costs its firmware.
#pragma once

#include <string>
#include <vector>

#include "frame/rdma.h"
#include "host/hardware_counter.h"

namespace whystall {

// What to read in one go, besides the bytes.
struct CounterRound {
  Nanos time = 0;
  bool fast_signs = false;
  bool errors = false;  // the counters that are signs of trouble
  bool rest = false;
};

// Drivers differ, so it takes whatever files there are.
class PortCounters {
 public:
  struct Totals {
    Counts bytes;
    Counts events;
    Counts fast_events;  // those of the events that are read with the bytes
    std::set<std::string> saturated;
  };

  explicit PortCounters(std::string directory) : directory_(std::move(directory)) {}

  // A port with no credits has a counter of the wait for them all the same, which means nothing.
  void find_files(bool has_credits);
  void forget_failures();

  int commands_for(const CounterRound& round) const;
  // Adds the rises of the bytes and fast signs to the sample. Returns whether any counter rose.
  bool read(const CounterRound& round, RdmaSample& sample);

  const Totals& totals() const { return totals_; }
  // For a count that no file has.
  void set_own_count(std::string_view name, std::optional<std::uint64_t> total);

  bool counts_bytes() const { return !totals_.bytes.named.empty(); }
  bool has_failures() const;
  std::uint32_t given_up() const;

 private:
  // What the driver asks its firmware for when the file is read.
  enum class Query { extended, standard, cached };
  enum class Group { bytes, fast_signs, errors, rest };

  struct Entry {
    std::string name;
    std::uint64_t inode = 0;
    Query query = Query::standard;
    Group group = Group::rest;
    std::optional<std::size_t> direction;
    const RdmaSign* sign = nullptr;
    CounterFile file;

    bool is_fast() const { return group <= Group::fast_signs; }
    bool is_in(const CounterRound& round) const;
  };

  Entry entry_for(const std::string& folder, const std::string& name, bool has_credits) const;
  void show(const Entry& entry, bool is_gone = false);

  std::string directory_;
  std::vector<Entry> entries_;
  Totals totals_;
};

}  // namespace whystall
