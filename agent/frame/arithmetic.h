// Subtracts and adds counters, as the description of each field says (base/fields.h).
//
// An optional field that is empty was not measured. A change is known only if both readings are. A
// sum covers the ticks in which the field was measured, and is empty if there were none.
#pragma once

#include <algorithm>
#include <type_traits>

#include "base/fields.h"
#include "base/maps.h"
#include "frame/counts.h"
#include "frame/histogram.h"

namespace whystall::fields {

// Turns `later` into the change since `earlier`. The two may be the same object.
template <Kind kKind = Kind::counter, typename T>
void subtract(T& later, const T& earlier) {
  static_assert(kKind != Kind::stored && kKind != Kind::news, "say how this field is subtracted");
  constexpr bool kIsTable = kKind == Kind::table_from_zero || kKind == Kind::table_with_past;

  if constexpr (kKind != Kind::counter && !kIsTable) {
    return;  // it is no running total
  } else if constexpr (kIsOptional<T>) {
    if (!earlier) later.reset();
    if (later) subtract<kKind>(*later, *earlier);
  } else if constexpr (kIsTable) {
    for (auto& [key, value] : later) {
      if (const auto* before = find_in(earlier, key)) {
        subtract(value, *before);
      } else if constexpr (kKind == Kind::table_with_past) {
        subtract(value, value);
      }
    }
  } else if constexpr (std::is_arithmetic_v<T>) {
    later = later >= earlier ? later - earlier : 0;  // a fall means a reset, which is no change
  } else if constexpr (std::is_same_v<T, Histogram>) {
    later = later.since(earlier);
  } else if constexpr (std::is_same_v<T, Counts>) {
    later.subtract(earlier);
  } else if constexpr (Described<T>) {
    for_each<T>([&]<typename Field>(Field) {
      subtract<Field::kKind>(later.*Field::kMember, earlier.*Field::kMember);
    });
  } else {
    static_assert(
        requires { std::tuple_size<T>::value; },
        "a Counter is a number, a histogram, an array or a struct with FIELDS");
    for (std::size_t i = 0; i < later.size(); ++i) subtract(later[i], earlier[i]);
  }
}

// Adds the change over a later period to `total`.
template <Kind kKind = Kind::counter, auto kFunction = nullptr, typename T>
void add(T& total, const T& later) {
  static_assert(kKind != Kind::stored && kKind != Kind::news, "say how this field is added");

  if constexpr (kIsOptional<T>) {
    if (total && later) {
      add<kKind, kFunction>(*total, *later);
    } else if (later) {
      total = later;
    }
  } else if constexpr (kKind == Kind::added_by) {
    kFunction(total, later);
  } else if constexpr (kKind == Kind::latest) {
    total = later;
  } else if constexpr (kKind == Kind::highest) {
    total = std::max(total, later);
  } else if constexpr (kKind == Kind::latest_entries) {
    for (const auto& [key, value] : later) total.insert_or_assign(key, value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Histogram>) {
    total += later;
  } else if constexpr (std::is_same_v<T, Counts>) {
    total.add(later);
  } else if constexpr (Described<T>) {
    for_each<T>([&]<typename Field>(Field) {
      add<Field::kKind, Field::kFunction>(total.*Field::kMember, later.*Field::kMember);
    });
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const auto& [key, value] : later) {
      const auto [entry, is_new] = total.try_emplace(key, value);
      if (!is_new) add(entry->second, value);
    }
  } else {
    static_assert(
        requires { std::tuple_size<T>::value; },
        "only numbers, histograms, arrays, maps and structs with FIELDS add up");
    for (std::size_t i = 0; i < total.size(); ++i) add(total[i], later[i]);
  }
}

}  // namespace whystall::fields
