#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/result.h"

namespace whystall {

enum class AfterReading { keep, remove };

// Calls visit(key, value) for each entry of a hash map.
template <typename Key, typename Value, typename Visit>
Result<> read_map(const bpf_map* map, AfterReading after, Visit visit) {
  constexpr __u32 kBatch = 32;
  const auto lookup =
      after == AfterReading::keep ? bpf_map_lookup_batch : bpf_map_lookup_and_delete_batch;
  std::array<Key, kBatch> keys{};
  const auto values = std::make_unique_for_overwrite<Value[]>(kBatch);
  __u32 position = 0;
  for (__u32* from = nullptr;; from = &position) {
    __u32 count = kBatch;
    const int error =
        lookup(bpf_map__fd(map), from, &position, keys.data(), values.get(), &count, nullptr);
    if (error != 0 && error != -ENOENT) {
      return fail_errno(std::string("read the BPF map ") + bpf_map__name(map), -error);
    }
    for (__u32 i = 0; i < count; ++i) visit(keys[i], values[i]);
    if (error == -ENOENT) return {};
  }
}

template <typename Key>
void remove_entry(const bpf_map* map, const Key& key) {
  bpf_map_delete_elem(bpf_map__fd(map), &key);  // it may be gone already
}

}  // namespace whystall
