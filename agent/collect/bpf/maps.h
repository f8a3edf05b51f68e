#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <array>
#include <cerrno>
#include <memory>
#include <vector>

#include "base/result.h"

namespace whystall {

enum class AfterReading { keep, remove };

inline Failure read_failure(const bpf_map* map, int error) {
  return fail_errno(std::string("read the BPF map ") + bpf_map__name(map), -error);
}

// Calls visit(key, value) for each entry of a hash map.
template <typename Key, typename Value, typename Visit>
Result<> read_map(const bpf_map* map, AfterReading after, Visit visit) {
  // The kernel refuses a batch that is smaller than one hash bucket. Large values get the smaller
  // size, to bound the buffer.
  constexpr __u32 kBatch = sizeof(Value) > 4096 ? 16 : 32;
  const auto lookup =
      after == AfterReading::keep ? bpf_map_lookup_batch : bpf_map_lookup_and_delete_batch;
  std::array<Key, kBatch> keys{};
  const auto values = std::make_unique_for_overwrite<Value[]>(kBatch);
  __u32 position = 0;
  for (__u32* from = nullptr;; from = &position) {
    __u32 count = kBatch;
    const int error =
        lookup(bpf_map__fd(map), from, &position, keys.data(), values.get(), &count, nullptr);
    if (error != 0 && error != -ENOENT) return read_failure(map, error);
    for (__u32 i = 0; i < count; ++i) visit(keys[i], values[i]);
    if (error == -ENOENT) return {};
  }
}

template <typename Key>
void remove_entry(const bpf_map* map, const Key& key) {
  bpf_map_delete_elem(bpf_map__fd(map), &key);  // it may be gone already
}

// Removes the entries for which keep(key, value) is false.
template <typename Key, typename Value, typename Keep>
Result<> prune_map(const bpf_map* map, Keep keep) {
  std::vector<Key> unwanted;
  auto outcome =
      read_map<Key, Value>(map, AfterReading::keep, [&](const Key& key, const Value& value) {
        if (!keep(key, value)) unwanted.push_back(key);
      });
  for (const Key& key : unwanted) remove_entry(map, key);
  return outcome;
}

template <typename Key, typename Value>
Result<> clear_map(const bpf_map* map) {
  return read_map<Key, Value>(map, AfterReading::remove, [](const Key&, const Value&) {});
}

// Returns false if the map is full.
template <typename Key>
bool add_zeroed_entry(const bpf_map* map, const Key& key) {
  const std::vector<char> zeros(bpf_map__value_size(map));
  return bpf_map_update_elem(bpf_map__fd(map), &key, zeros.data(), BPF_ANY) == 0;
}

// Makes an object that is not loaded yet use another's map. With none, it gets an empty one.
inline void share_map(const bpf_map* loaded, bpf_map* with) {
  if (loaded) bpf_map__reuse_fd(with, bpf_map__fd(loaded));
}

}  // namespace whystall
