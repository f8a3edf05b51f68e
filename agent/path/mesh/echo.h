// The datagram of the mesh. A responder sends it back at the same size, with its part filled in.
#pragma once

#include <optional>
#include <span>

#include "base/address.h"

namespace whystall {

struct Echo {
  static constexpr std::size_t kSize = 24;  // padding may follow
  static constexpr int kFirstTtl = 64;
  static constexpr std::uint32_t kRemembered = 64;  // the bits of `seen`

  bool is_answer = false;
  std::uint32_t session = 0;
  // Counts over all flows to one neighbour, so that an answer on one flow can tell what became of
  // the probes on a dead one.
  std::uint32_t sequence =
      0;  // over all flows to that neighbour, so one flow can speak for a dead one

  std::uint8_t routers = 0;  // that the probe passed
  std::uint8_t known = 0;    // how many of the bits below mean anything
  std::uint64_t seen = 0;    // bit N: the probe N before this one has arrived

  static std::optional<Echo> parse(Bytes bytes);
  void write(std::span<std::uint8_t> bytes) const;
};

// Which of one neighbour's latest probes have arrived.
class EchoMemory {
 public:
  // Notes that this probe has arrived, and turns it into its answer.
  void fill_in(Echo& echo);

 private:
  std::uint32_t session_ = 0;
  std::uint32_t highest_ = 0;
  std::uint32_t known_ = 0;
  std::uint64_t seen_ = 0;
};

}  // namespace whystall
