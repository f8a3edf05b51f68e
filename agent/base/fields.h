// One description for each field of a stored struct, written beside the struct:
//
//   FIELDS(IoUse, 4, Label<&T::name>, Label<&T::cgroup>, Counter<&T::requests>, Counter<&T::bytes>)
//
// Storing (store/patch.h), subtracting and adding (frame/arithmetic.h) all follow from it. A member
// that is left out, or named twice, does not compile.
//
// The order of the list is the file format: add at its end, and never move or remove an entry. The
// number says how many entries the type had when it was first stored, and never changes. Each entry
// past it must be a std::optional with no initialiser, so that it is empty in a recording that
// lacks the field.
//
// A stored enumeration needs an is_known() beside it. Enumerators are stored by number, so they too
// are only added at the end. Unlike a field, one that a reader does not know cannot be skipped.
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

namespace whystall::fields {

enum class Kind {
  stored,
  news,
  unstored,
  latest,
  counter,
  per_tick,
  highest,
  table_from_zero,
  table_with_past,
  latest_entries,
  added_by,
};

// A frame is stored in two parts. Every other type has only the first.
enum class Part { state, news, none };

template <typename Class, typename Value>
std::pair<Class, Value> types_of(Value Class::*);

template <Kind kItsKind, auto kItsMember, auto kItsFunction = nullptr>
struct Field {
  using Identity = std::integral_constant<decltype(kItsMember), kItsMember>;
  using Class = typename decltype(types_of(kItsMember))::first_type;
  using Value = typename decltype(types_of(kItsMember))::second_type;

  static constexpr Kind kKind = kItsKind;
  static constexpr auto kMember = kItsMember;
  static constexpr auto kFunction = kItsFunction;
  static constexpr Part kPart = kKind == Kind::unstored ? Part::none
                                : kKind == Kind::news   ? Part::news
                                                        : Part::state;
};

// A field of a key, a sample or a message. Subtracting or adding such a type does not compile.
template <auto kMember>
using Stored = Field<Kind::stored, kMember>;
// A member of Frame that holds only what is new in its tick.
template <auto kMember>
using News = Field<Kind::news, kMember>;
// Worked out after reading, and never stored. Among counters it is added up like a PerTick.
template <auto kMember>
using Unstored = Field<Kind::unstored, kMember>;

// A name or a setting. A period keeps the latest.
template <auto kMember>
using Label = Field<Kind::latest, kMember>;
// A reading that rises and falls. A period keeps the latest.
template <auto kMember>
using Gauge = Field<Kind::latest, kMember>;
// A running total, which is subtracted and added up: a number or a histogram. For an array or a
// described struct, each part follows its own description.
template <auto kMember>
using Counter = Field<Kind::counter, kMember>;
// An amount, or a table of them, that covers one tick. It is added up and never subtracted.
template <auto kMember>
using PerTick = Field<Kind::per_tick, kMember>;
// A reading of which a period keeps the highest.
template <auto kMember>
using Highest = Field<Kind::highest, kMember>;

// A map of running totals that we count ourselves, so all of a new entry is new.
template <auto kMember>
using TableFromZero = Field<Kind::table_from_zero, kMember>;
// A map of the kernel's or a device's running totals. What a new entry holds is not counted.
template <auto kMember>
using TableWithPast = Field<Kind::table_with_past, kMember>;
// A map of labels. A period keeps every key, with its latest value.
template <auto kMember>
using LatestEntries = Field<Kind::latest_entries, kMember>;
// Never subtracted, and added by kFunction(total, later).
template <auto kMember, auto kFunction>
using AddedBy = Field<Kind::added_by, kMember, kFunction>;

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// An aggregate takes at most one initialiser for each member, which is how they are counted.
template <std::size_t>
struct AnyValue {
  template <typename T>
  operator T() const;
};

template <typename T, std::size_t... kIndex>
constexpr bool takes_initialisers(std::index_sequence<kIndex...> /*indices*/) {
  return requires { T{AnyValue<kIndex>{}...}; };
}

template <typename T, std::size_t kCount>
inline constexpr bool kHasMembers = takes_initialisers<T>(std::make_index_sequence<kCount>()) &&
                                    !takes_initialisers<T>(std::make_index_sequence<kCount + 1>());

// A field in its place in a list.
template <typename ItsField, bool kWasAddedLater>
struct Entry : ItsField {
  static constexpr bool kIsLater = kWasAddedLater;
};

template <std::size_t kFirstCount, typename... Fields>
constexpr bool later_are_optional() {
  std::size_t index = 0;
  return ((index++ < kFirstCount || Fields::kPart == Part::none ||
           kIsOptional<typename Fields::Value>)&&...);
}

template <typename T, std::size_t kFirstCount, typename... Fields>
class Description {
  template <typename Class>
  static constexpr std::size_t kDeclaredIn =
      (std::size_t{std::is_same_v<typename Fields::Class, Class>} + ...);
  template <typename Identity>
  static constexpr std::size_t kTimesNamed =
      (std::size_t{std::is_same_v<typename Fields::Identity, Identity>} + ...);
  // A base class takes one initialiser.
  template <typename Class>
  static constexpr std::size_t kBasesOf =
      std::is_same_v<Class, T> && kDeclaredIn<T> < sizeof...(Fields) ? 1 : 0;
  template <typename Class>
  static constexpr bool kCovers = kHasMembers<Class, kDeclaredIn<Class> + kBasesOf<Class>>;

  static_assert(kCovers<T> && (kCovers<typename Fields::Class> && ...),
                "a member has no description in FIELDS");
  static_assert(((kTimesNamed<typename Fields::Identity> == 1) && ...),
                "a member is described twice in FIELDS");
  static_assert(later_are_optional<kFirstCount, Fields...>(),
                "a field that is added later must be a std::optional: old recordings lack it");
  static_assert(kFirstCount <= sizeof...(Fields), "a stored field is never removed");
  static_assert(sizeof...(Fields) <= 64, "a patch has 64 bits to say which fields changed");

  template <typename Visit, std::size_t... kIndex>
  static constexpr void visit_each(Visit& visit, std::index_sequence<kIndex...> /*indices*/) {
    (visit(Entry<Fields, (kIndex >= kFirstCount)>()), ...);
  }

 public:
  static constexpr bool kHasLaterFields = kFirstCount < sizeof...(Fields);

  template <typename Visit>
  static constexpr void for_each(Visit visit) {
    visit_each(visit, std::index_sequence_for<Fields...>());
  }
};

template <typename T>
concept Described = requires { describe(std::type_identity<T>()); };

template <Described T>
using DescriptionOf = decltype(describe(std::type_identity<T>()));

// Calls visit(entry) for each field of T, in order. `value.*entry.kMember` is the member.
template <Described T, typename Visit>
constexpr void for_each(Visit visit) {
  DescriptionOf<T>::for_each(visit);
}

// The same, for those that are stored in one part.
template <Described T, Part kPart = Part::state, typename Visit>
constexpr void for_each_stored(Visit visit) {
  for_each<T>([&]<typename OneEntry>(OneEntry entry) {
    if constexpr (OneEntry::kPart == kPart) visit(entry);
  });
}

}  // namespace whystall::fields

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in them
#define FIELDS(Type, first_count, ...)                                                  \
  [[maybe_unused]] constexpr auto describe(std::type_identity<Type>) {                  \
    using T = Type;                                                                     \
    using fields::Stored, fields::News, fields::Unstored, fields::Label, fields::Gauge, \
        fields::Counter, fields::PerTick, fields::Highest, fields::TableFromZero,       \
        fields::TableWithPast, fields::LatestEntries, fields::AddedBy;                  \
    return fields::Description<T, first_count, __VA_ARGS__>();                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
