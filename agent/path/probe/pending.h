#pragma once

#include <map>
#include <optional>
#include <vector>

#include "path/probe/packets.h"

namespace whystall {

// The probes that await an answer. Each has one outcome: a late or second answer finds nothing.
class PendingProbes {
 public:
  struct Entry {
    FlowId flow = 0;
    int ttl = 0;
    std::uint16_t digest = 0;
    Nanos sent_at = 0;
    Nanos unix_time = 0;
  };

  void add(std::uint32_t serial, const Entry& entry) { entries_[serial] = entry; }
  bool empty() const { return entries_.empty(); }

  // A reply that has neither serial number nor digest is taken for its flow's only probe.
  std::optional<ProbeOutcome> answer(const Reply& reply, Nanos now);

  std::vector<ProbeOutcome> give_up_on_those_before(Nanos time);

 private:
  std::map<std::uint32_t, Entry> entries_;
};

}  // namespace whystall
