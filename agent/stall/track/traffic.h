// What a job uses a TCP peer for, by the bytes that go each way.
#pragma once

#include "frame/networks.h"

namespace whystall {

struct Traffic {
  // A peer that is sent this many bytes more than it returns is taking an upload, not requests.
  static constexpr std::uint64_t kLargerThanAnyRequest = 256 << 10;
  // A metrics server's replies are far smaller than this, and a store's seldom are.
  static constexpr std::uint64_t kSmallestSample = 4 << 10;

  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t replies = 0;
  bool is_loopback = false;

  static Traffic of(const PeerCounters& peer) {
    return {peer.bytes_sent, peer.bytes_received, peer.first_byte.count(),
            peer.endpoint.is_loopback() || peer.endpoint.network == kAllOfLoopback};
  }

  bool is_upload() const { return sent > received + kLargerThanAnyRequest; }
  bool is_download() const {
    return received > sent && received >= kSmallestSample * std::max<std::uint64_t>(replies, 1);
  }
  // A runtime's processes, such as Ray's, always have some request open with each other.
  bool may_be_chatter() const { return is_loopback && !is_download(); }
};

}  // namespace whystall
