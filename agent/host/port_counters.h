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
  bool errors = false;  // the counters that can make a finding, and all that come with them free
  bool rest = false;
};

// Drivers differ, so it takes whatever files there are.
class PortCounters {
 public:
  explicit PortCounters(std::string directory) : directory_(std::move(directory)) {}

  // A port with no credits has a counter of the wait for them all the same, which means nothing.
  void find_files(bool has_credits);
  void forget_failures();

  int commands_for(const CounterRound& round) const;
  // Adds the rises of the bytes and fast signs to the sample. Returns whether any counter rose.
  bool read(const CounterRound& round, RdmaSample& sample);

  void put_fast_totals(RdmaPort& into) const { put_totals(true, into); }
  void put_slow_totals(RdmaPort& into) const { put_totals(false, into); }

  bool counts_bytes() const;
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
  void put_totals(bool fast, RdmaPort& into) const;

  std::string directory_;
  std::vector<Entry> entries_;
};

}  // namespace whystall
