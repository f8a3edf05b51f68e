// Reads a large hash map that mostly has few entries.
//
// A walk visits every bucket, and there are as many of those as the map has room for entries. So
// the keys are remembered, and while the programs have added nothing, only those are looked up.
#pragma once

#include <atomic>
#include <optional>

#include "collect/bpf/maps.h"

namespace whystall {

template <typename Key, typename Value>
class SparseMap {
 public:
  // `additions` is the count of its programs' `entries_added`.
  SparseMap(const bpf_map* map, __u64& additions) : map_(map), additions_(additions) {}

  // Calls keep(key, value) for each entry, and removes those for which that is false.
  template <typename Keep>
  Result<> prune(Keep keep) {
    const __u64 additions = std::atomic_ref(additions_).load();
    const std::vector<Key> known = std::exchange(keys_, {});
    const auto remember = [&](const Key& key, const Value& value) {
      const bool is_kept = keep(key, value);
      if (is_kept) keys_.push_back(key);
      return is_kept;
    };
    if (std::exchange(additions_at_walk_, additions) != additions ||
        known.size() * kBucketsForALookup > bpf_map__max_entries(map_)) {
      return prune_map<Key, Value>(map_, remember);
    }
    const auto value = std::make_unique_for_overwrite<Value>();
    for (const Key& key : known) {
      const int error = bpf_map_lookup_elem(bpf_map__fd(map_), &key, value.get());
      if (error != 0 && error != -ENOENT) return read_failure(map_, error);
      if (error == 0 && !remember(key, *value)) remove(key);
    }
    return {};
  }

  template <typename Visit>
  Result<> read(Visit visit) {
    return prune([&](const Key& key, const Value& value) {
      visit(key, value);
      return true;
    });
  }

  void forget_keys() { additions_at_walk_.reset(); }
  void remove(const Key& key) const { remove_entry(map_, key); }

 private:
  // Both take about as long.
  static constexpr std::size_t kBucketsForALookup = 200;

  const bpf_map* map_;
  __u64& additions_;
  std::optional<__u64> additions_at_walk_;
  std::vector<Key> keys_;
};

}  // namespace whystall
