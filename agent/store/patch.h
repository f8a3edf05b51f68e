// Writes a value as its difference from another, and applies such a patch. docs/reference.md has
// the encoding of each type.
//
// A record is a mask of the fields that changed, and a patch for each. The patch of a field that
// was added later (base/fields.h) follows its length, so that a reader that does not know it skips
// it.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <utility>
#include <variant>

#include "base/fields.h"
#include "base/maps.h"
#include "frame/histogram.h"
#include "whystall/histogram.h"

namespace whystall::patch {

using fields::Part;

template <typename T>
concept Record = fields::Described<T>;
template <typename T>
concept Tuple = requires { std::tuple_size<T>::value; };  // an array or a pair
template <typename T>
concept Map = requires { typename T::mapped_type; };
template <typename T>
concept Set = !Map<T> && requires { typename T::key_type; };
template <typename T>
concept Optional = fields::kIsOptional<T>;
template <typename T>
concept Variant = requires { std::variant_size<T>::value; };
template <typename T>
concept Whole = std::integral<T> || std::is_enum_v<T>;

// The operations that a map's patch is made of.
inline constexpr std::uint64_t kEndOfMap = 0;
inline constexpr std::uint64_t kPatchEntry = 1;
inline constexpr std::uint64_t kRemoveEntry = 2;

// Calls visit(index) with each index of a tuple as a constant.
template <Tuple T, typename Visit>
constexpr void for_indices(Visit visit) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    (visit(std::integral_constant<std::size_t, kIndex>()), ...);
  }(std::make_index_sequence<std::tuple_size_v<T>>());
}

template <typename T>
bool same(const T& a, const T& b) {
  if constexpr (Whole<T> || std::floating_point<T> || std::same_as<T, std::string> || Variant<T>) {
    return a == b;
  } else if constexpr (Record<T>) {
    bool all = true;
    fields::for_each_stored<T>(
        [&](auto field) { all = all && same(a.*field.kMember, b.*field.kMember); });
    return all;
  } else if constexpr (Tuple<T>) {
    bool all = true;
    for_indices<T>([&](auto i) { all = all && same(std::get<i>(a), std::get<i>(b)); });
    return all;
  } else if constexpr (Optional<T>) {
    return a && b ? same(*a, *b) : !a && !b;
  } else {
    if constexpr (requires { a.shares_with(b); }) {
      if (a.shares_with(b)) return true;
    }
    auto other = b.begin();
    if (a.size() != b.size()) return false;
    for (const auto& item : a) {
      if (!same(item, *other++)) return false;
    }
    return true;
  }
}

// How many values a T holds that cannot be absent. An old recording would give zero for a new one,
// so the count of what format 1 stores is asserted where it is packed.
template <typename T>
constexpr std::size_t required_values() {
  std::size_t count = 0;
  if constexpr (Record<T>) {
    fields::for_each<T>([&]<typename Field>(Field) {
      if constexpr (!Field::kIsLater && Field::kPart != Part::none)
        count += required_values<typename Field::Value>();
    });
  } else if constexpr (Tuple<T>) {
    for_indices<T>([&](auto i) {
      count += required_values<std::remove_const_t<std::tuple_element_t<i, T>>>();
    });
  } else if constexpr (requires { typename T::value_type; }) {
    count = required_values<typename T::value_type>();
  } else {
    count = 1;
  }
  return count;
}

class Writer {
 public:
  template <typename T>
  void put(const T& base, const T& value) {
    if constexpr (Whole<T>) {
      put_step(static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(base));
    } else if constexpr (std::floating_point<T>) {
      const double stored = has_only_amounts ? static_cast<float>(std::max(value, 0.0)) : value;
      put_number(__builtin_bswap64(std::bit_cast<std::uint64_t>(stored)));  // round ones are short
    } else if constexpr (std::same_as<T, std::string>) {
      put_number(value.size());
      bytes += value;
    } else if constexpr (Record<T>) {
      put_part<Part::state>(base, value);
    } else if constexpr (Tuple<T>) {
      put_tuple(base, value);
    } else if constexpr (Optional<T>) {
      put_number(value ? 1 : 0);
      if (value) put_whole(*value);
    } else if constexpr (Variant<T>) {
      put_number(value.index());
      std::visit(
          [&]<typename Item>(const Item& item) {
            if constexpr (!std::is_empty_v<Item>) put_whole(item);
          },
          value);
    } else if constexpr (Map<T>) {
      put_map(base, value);
    } else if constexpr (Set<T>) {
      put_number(value.size());
      for (const auto& item : value) put_whole(item);
    } else {
      const typename T::value_type blank{};
      put_number(value.size());
      for (std::size_t i = 0; i < value.size(); ++i)
        put(i < base.size() ? base[i] : blank, value[i]);
    }
  }

  template <typename T>
  void put_whole(const T& value) {
    put(T{}, value);
  }

  template <Part kPart, Record T>
  void put_part(const T& base, const T& value) {
    std::uint64_t changed = 0;
    int bit = 0;
    fields::for_each_stored<T, kPart>([&](auto field) {
      if (!same(base.*field.kMember, value.*field.kMember)) changed |= std::uint64_t{1} << bit;
      ++bit;
    });
    put_number(changed);
    fields::for_each_stored<T, kPart>([&]<typename Field>(Field) {
      if ((std::exchange(changed, changed >> 1) & 1) == 0) return;
      if constexpr (Field::kIsLater) {
        put_later(base.*Field::kMember, value.*Field::kMember);
      } else {
        put(base.*Field::kMember, value.*Field::kMember);
      }
    });
  }

  std::string bytes;
  // Fractions are then seconds or counts, which are never negative and need only seven digits.
  bool has_only_amounts = false;

 private:
  void put_number(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
    bytes += static_cast<char>(number);
  }

  void put_step(std::uint64_t step) { put_number(step << 1 ^ (0 - (step >> 63))); }

  template <typename T>
  void put_tuple(const T& base, const T& value) {
    std::uint64_t changed = 0;
    for_indices<T>([&](auto i) {
      if (!same(std::get<i>(base), std::get<i>(value))) changed |= std::uint64_t{1} << i;
    });
    put_number(changed);
    for_indices<T>([&](auto i) {
      if (changed >> i & 1) put(std::get<i>(base), std::get<i>(value));
    });
  }

  // No patch is empty, so a length of 0 is free to mean that the value is absent.
  template <typename T>
  void put_later(const std::optional<T>& base, const std::optional<T>& value) {
    const std::size_t start = bytes.size();
    if (value && base) put(*base, *value);
    if (value && !base) put_whole(*value);
    Writer length;
    length.put_number(bytes.size() - start);
    bytes.insert(start, length.bytes);
  }

  template <typename T>
  void put_map(const T& base, const T& value) {
    if constexpr (Record<typename T::key_type>) {
      static_assert(!fields::DescriptionOf<typename T::key_type>::kHasLaterFields,
                    "a key cannot grow: a reader that skipped the field would mix up entries");
    }
    for (const auto& entry : base) {
      if (value.contains(entry.first)) continue;
      put_number(kRemoveEntry);
      put_whole(entry.first);
    }
    const typename T::mapped_type blank{};
    for (const auto& [key, item] : value) {
      const auto* before = find_in(base, key);
      if (before && same(*before, item)) continue;
      put_number(kPatchEntry);
      put_whole(key);
      put(before ? *before : blank, item);
    }
    put_number(kEndOfMap);
  }
};

// Once a patch proves bad, everything reads as zero, so there is one check to make at the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  // How much more memory the values may take.
  std::size_t room = 0;
  bool has_only_amounts = false;  // as in Writer

  bool is_sound() const { return !is_bad_ && rest_.empty(); }
  bool lacked_room() const { return lacked_room_; }

  template <typename T>
  void apply(T& value) {
    if constexpr (Whole<T>) {
      apply_step(value);
    } else if constexpr (std::floating_point<T>) {
      value = std::bit_cast<double>(__builtin_bswap64(number()));
      require(std::isfinite(value) &&
              (!has_only_amounts || (value >= 0 && value <= kLargestAmount)));
    } else if constexpr (std::same_as<T, std::string>) {
      value = rest_.substr(0, count(value.size(), 1));
      rest_.remove_prefix(std::min(value.size(), rest_.size()));
    } else if constexpr (Record<T>) {
      apply_part<Part::state>(value);
      if constexpr (std::same_as<T, Histogram>) check_buckets(value);
    } else if constexpr (Tuple<T>) {
      const std::uint64_t changed = number();
      require(changed >> std::tuple_size_v<T> == 0);
      for_indices<T>([&](auto i) {
        if (changed >> i & 1) apply(std::get<i>(value));
      });
    } else if constexpr (Optional<T>) {
      value = number() != 0 ? T(whole<typename T::value_type>()) : T();
    } else if constexpr (Variant<T>) {
      apply_alternative(value, number());
    } else if constexpr (Map<T>) {
      apply_map(value);
    } else if constexpr (Set<T>) {
      using Item = typename T::key_type;
      std::size_t left = count(value.size(), sizeof(Item) + kNodeBytes);
      for (value.clear(); left > 0; --left) value.insert(whole<Item>());
    } else {
      value.resize(count(value.size(), sizeof(typename T::value_type)));
      for (auto& item : value) apply(item);
    }
  }

  template <Part kPart, Record T>
  void apply_part(T& value) {
    std::uint64_t changed = number();
    fields::for_each_stored<T, kPart>([&]<typename Field>(Field) {
      if ((std::exchange(changed, changed >> 1) & 1) == 0) return;
      if constexpr (Field::kIsLater) {
        apply_later(value.*Field::kMember);
      } else {
        apply(value.*Field::kMember);
      }
    });
    for (int unknown = std::popcount(changed); unknown > 0; --unknown) take_sized();
  }

  template <typename T>
  T whole() {
    T value{};
    apply(value);
    return value;
  }

 private:
  // What a map or a set spends on each entry: a tree node's links, and malloc's overhead.
  static constexpr std::size_t kNodeBytes = 48;
  static constexpr double kLargestAmount = 1e12;

  void require(bool condition) {
    is_bad_ |= !condition;
    if (is_bad_) rest_ = {};
  }

  void take_room(std::size_t bytes) {
    lacked_room_ |= bytes > room;
    require(!lacked_room_);
    room -= std::min(bytes, room);
  }

  std::uint64_t number() {
    std::uint64_t result = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      result |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return result;
    }
    require(false);
    return 0;
  }

  // Every item takes a byte or more of the patch.
  std::size_t count(std::size_t before, std::size_t item_bytes) {
    const std::uint64_t items = number();
    require(items <= rest_.size());
    if (!is_bad_ && items > before) take_room((items - before) * item_bytes);
    return is_bad_ ? 0 : items;
  }

  // A length, and that many bytes.
  std::string_view take_sized() {
    const std::uint64_t size = number();
    require(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  void apply_later(std::optional<T>& value) {
    const std::string_view own = take_sized();
    if (own.empty()) return value.reset();
    const std::string_view after = std::exchange(rest_, own);
    apply(value ? *value : value.emplace());
    require(rest_.empty());
    if (!is_bad_) rest_ = after;
  }

  template <std::size_t kIndex = 0, Variant T>
  void apply_alternative(T& value, std::uint64_t index) {
    if constexpr (kIndex == std::variant_size_v<T>) {
      require(false);
    } else if (index != kIndex) {
      apply_alternative<kIndex + 1>(value, index);
    } else if constexpr (std::is_empty_v<std::variant_alternative_t<kIndex, T>>) {
      value.template emplace<kIndex>();
    } else {
      apply(value.template emplace<kIndex>());
    }
  }

  template <Whole T>
  void apply_step(T& value) {
    const std::uint64_t step = number();
    const std::uint64_t sum = static_cast<std::uint64_t>(value) + (step >> 1 ^ (0 - (step & 1)));
    value = static_cast<T>(sum);
    require(static_cast<std::uint64_t>(value) == sum);
    if constexpr (std::is_enum_v<T>) require(is_known(value));
  }

  template <typename T>
  void apply_map(T& map) {
    for (std::uint64_t operation = number(); operation != kEndOfMap; operation = number()) {
      require(operation == kPatchEntry || operation == kRemoveEntry);
      auto key = whole<typename T::key_type>();
      if (operation == kRemoveEntry) {
        map.erase(key);
        continue;
      }
      const auto [entry, is_new] = map.try_emplace(std::move(key));
      if (is_new) take_room(sizeof(*entry) + kNodeBytes);
      apply(entry->second);
    }
  }

  void check_buckets(const Histogram& histogram) {
    int previous = -1;
    for (const auto& bucket : histogram.buckets) {
      require(bucket.first > previous && bucket.first < WS_HISTOGRAM_BUCKETS);
      previous = bucket.first;
    }
  }

  std::string_view rest_;
  bool is_bad_ = false;
  bool lacked_room_ = false;
};

}  // namespace whystall::patch
