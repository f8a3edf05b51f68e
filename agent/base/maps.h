// Small helpers for associative containers.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace whystall {

// The value for a key, or null.
template <typename Map, typename Key>
auto* find_in(Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

template <typename Map, typename Key>
typename Map::mapped_type value_in(const Map& map, const Key& key) {
  const auto* found = find_in(map, key);
  return found ? *found : typename Map::mapped_type{};
}

template <typename Map>
typename Map::mapped_type total_of(const Map& map) {
  typename Map::mapped_type total{};
  for (const auto& entry : map) total += entry.second;
  return total;
}

template <typename Map>
void add_all(Map& into, const Map& more) {
  for (const auto& [key, value] : more) into[key] += value;
}

// The entries by falling value; ties keep the map's order.
template <typename Map>
auto largest_first(const Map& map) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> entries(map.begin(),
                                                                                    map.end());
  std::stable_sort(entries.begin(), entries.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  return entries;
}

}  // namespace whystall
