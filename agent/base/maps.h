// Small helpers for associative containers.
#pragma once

#include <algorithm>
#include <map>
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

// Those of size 0 go in any case.
template <typename Table, typename SizeOf>
void keep_largest(Table& table, std::size_t count, SizeOf size_of) {
  std::map<typename Table::key_type, double> sizes;
  for (const auto& [key, value] : table) sizes[key] = static_cast<double>(size_of(value));
  std::size_t place = 0;
  for (const auto& [key, size] : largest_first(sizes)) {
    if (++place > count || size <= 0) table.erase(key);
  }
}

}  // namespace whystall
