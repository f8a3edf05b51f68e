// The code objects that have been read. The ranks and workers of a job run the same code at
// different addresses, so equal objects are kept once.
#pragma once

#include <memory>
#include <set>
#include <unordered_map>

#include "collect/python/code_reader.h"

namespace whystall {

struct CodeKey {
  RemoteAddress address = 0;
  std::uint32_t fingerprint = 0;
  std::uint32_t serial = 0;  // of the interpreter

  auto operator<=>(const CodeKey&) const = default;
};

class CodeCache {
 public:
  // Null if it is not known. The pointer is good until the next sweep().
  const PythonCode* find(const CodeKey& key);

  // In one tick a user may add as much as is left free afterwards, so the next always finds room.
  void add(const CodeKey& key, PythonCode code, UserId user);

  // Call it once a tick. It forgets what has not been used for a while, sooner if room is short.
  void sweep();

 private:
  using SharedCode = std::shared_ptr<const PythonCode>;
  struct Entry {
    SharedCode code;
    std::uint64_t used_in_tick = 0;
  };
  struct KeyHash {
    std::size_t operator()(const CodeKey& key) const noexcept {
      return ws_mix(key.address, key.serial);
    }
  };
  struct ByContent {
    bool operator()(const SharedCode& a, const SharedCode& b) const { return *a < *b; }
  };

  std::size_t bytes_used() const;
  void forget_unused_for(std::uint64_t ticks);

  std::unordered_map<CodeKey, Entry, KeyHash> entries_;
  std::set<SharedCode, ByContent> distinct_;
  std::size_t distinct_bytes_ = 0;
  std::map<UserId, std::size_t> added_in_tick_;
  std::uint64_t tick_ = 0;
};

}  // namespace whystall
