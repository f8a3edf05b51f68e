#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace whystall {

// A map whose copies share their entries until one of them changes, for tables that pass through
// many hands in each tick and seldom differ. A reference for writing is good until the next copy.
template <typename Map>
class SharedMap {
 public:
  using key_type = typename Map::key_type;
  using mapped_type = typename Map::mapped_type;
  using value_type = typename Map::value_type;
  using const_iterator = typename Map::const_iterator;

  const_iterator begin() const { return view().begin(); }
  const_iterator end() const { return view().end(); }
  std::size_t size() const { return view().size(); }
  bool empty() const { return view().empty(); }
  const_iterator find(const auto& key) const { return view().find(key); }
  bool contains(const auto& key) const { return view().contains(key); }
  const mapped_type& at(const key_type& key) const { return view().at(key); }

  // If so they are equal.
  bool shares_with(const SharedMap& other) const { return map_ == other.map_; }

  mapped_type& operator[](const key_type& key) { return edit()[key]; }
  auto try_emplace(key_type key) { return edit().try_emplace(std::move(key)); }
  void erase(const key_type& key) { edit().erase(key); }

  Map& edit() {
    if (map_.use_count() != 1) map_ = std::make_shared<Map>(view());
    // Another thread may only just have finished with its copy.
    std::atomic_thread_fence(std::memory_order_acquire);
    return *map_;
  }

 private:
  const Map& view() const {
    static const Map none;
    return map_ ? *map_ : none;
  }

  std::shared_ptr<Map> map_;
};

}  // namespace whystall
