#include "gnmi/wire.h"

#include <optional>

#include <fmt/core.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace whystall::gnmi {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

// Far more than any YANG model needs. They bound the work that one message can cause.
constexpr std::size_t kMostElements = 64;
constexpr std::size_t kMostKeys = 16;
constexpr std::size_t kMostDeletes = 1000;  // more are ignored, and their leaves expire by age

// A field is matched by its number and its wire type, so one with the wrong type is skipped.
constexpr std::uint32_t sized(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}
constexpr std::uint32_t varint(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::varint);
}

namespace field {
constexpr std::uint32_t kRequestSubscribe = 1;
constexpr std::uint32_t kListPrefix = 1, kListSubscription = 2, kListEncoding = 8;
constexpr std::uint32_t kSubscriptionPath = 1, kSubscriptionMode = 2, kSubscriptionInterval = 3;
constexpr std::uint32_t kResponseUpdate = 1, kResponseSync = 3, kResponseError = 4;
constexpr std::uint32_t kNotificationPrefix = 2, kNotificationUpdate = 4, kNotificationDelete = 5;
constexpr std::uint32_t kUpdatePath = 1, kUpdateValue = 3;
constexpr std::uint32_t kPathOrigin = 2, kPathElement = 3, kPathTarget = 4;
constexpr std::uint32_t kElementName = 1, kElementKey = 2, kEntryKey = 1, kEntryValue = 2;
constexpr std::uint32_t kString = 1, kInt = 2, kUint = 3, kBool = 4, kBytes = 5, kFloat = 6,
                        kDecimal = 7, kJson = 10, kJsonIetf = 11, kAscii = 12, kDouble = 14;
constexpr std::uint32_t kDecimalDigits = 1, kDecimalPrecision = 2;
}  // namespace field

constexpr std::int32_t kSampleMode = 2;

void write_path(pbf_writer& path, const Pattern& pattern) {
  for (const Pattern::Step& step : pattern.steps) {
    pbf_writer element(path, field::kPathElement);
    element.add_string(field::kElementName, step.name.literals.front());
    for (const Pattern::Key& key : step.keys) {
      pbf_writer entry(element, field::kElementKey);
      entry.add_string(field::kEntryKey, key.name);
      entry.add_string(field::kEntryValue, key.value.literals.front());
    }
  }
}

pbf_reader reader_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

template <typename Use>
void for_each_field(std::string_view message, std::uint32_t number, Use use) {
  for (pbf_reader reader = reader_of(message);
       reader.next(number, pbf_wire_type::length_delimited);) {
    const auto view = reader.get_view();
    use(std::string_view(view.data(), view.size()));
  }
}

std::string_view field_of(std::string_view message, std::uint32_t number) {
  std::string_view last;
  for_each_field(message, number, [&](std::string_view bytes) { last = bytes; });
  return last;
}

void append_path(std::string_view message, GnmiPath& path) {
  for_each_field(message, field::kPathElement, [&](std::string_view bytes) {
    if (path.size() == kMostElements) throw protozero::invalid_length_exception();
    Element& element = path.emplace_back();
    element.name = field_of(bytes, field::kElementName);
    for_each_field(bytes, field::kElementKey, [&](std::string_view entry) {
      if (element.keys.size() == kMostKeys) throw protozero::invalid_length_exception();
      element.keys.emplace_back(field_of(entry, field::kEntryKey),
                                field_of(entry, field::kEntryValue));
    });
  });
}

std::string decimal_text(pbf_reader reader) {
  std::int64_t digits = 0;
  std::uint32_t precision = 0;
  while (reader.next()) {
    if (reader.tag_and_type() == varint(field::kDecimalDigits)) {
      digits = reader.get_int64();
    } else if (reader.tag_and_type() == varint(field::kDecimalPrecision)) {
      precision = reader.get_uint32();
    } else {
      reader.skip();
    }
  }
  return fmt::format("{}e-{}", digits, precision);
}

// Returns nothing for lists and nested messages, which no rule can use.
std::optional<Value> read_typed_value(pbf_reader reader) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(field::kString):
      case sized(field::kBytes):
      case sized(field::kAscii):
        return Value{reader.get_string()};
      case sized(field::kJson):
      case sized(field::kJsonIetf):
        return Value{reader.get_string(), true};
      case varint(field::kInt):
        return Value{std::to_string(reader.get_int64())};
      case varint(field::kUint):
        return Value{std::to_string(reader.get_uint64())};
      case varint(field::kBool):
        return Value{reader.get_uint64() != 0 ? "true" : "false"};
      case protozero::tag_and_type(field::kFloat, pbf_wire_type::fixed32):
        return Value{fmt::format("{}", reader.get_float())};
      case protozero::tag_and_type(field::kDouble, pbf_wire_type::fixed64):
        return Value{fmt::format("{}", reader.get_double())};
      case sized(field::kDecimal):
        return Value{decimal_text(reader.get_message())};
      default:
        reader.skip();
    }
  }
  return std::nullopt;
}

// Deletes apply before updates, wherever they stand in the message.
void read_notification(std::string_view message, const Changes& changes) {
  GnmiPath path;
  append_path(field_of(message, field::kNotificationPrefix), path);
  const std::size_t prefix = path.size();
  const auto whole = [&](std::string_view rest) -> const GnmiPath& {
    path.resize(prefix);
    append_path(rest, path);
    return path;
  };
  std::size_t deletes = 0;
  for_each_field(message, field::kNotificationDelete, [&](std::string_view rest) {
    if (++deletes <= kMostDeletes) changes.remove(whole(rest));
  });
  for_each_field(message, field::kNotificationUpdate, [&](std::string_view update) {
    if (const auto value = read_typed_value(reader_of(field_of(update, field::kUpdateValue))))
      changes.update(whole(field_of(update, field::kUpdatePath)), *value);
  });
}

}  // namespace

std::string encode_subscribe(const Group& group, Encoding encoding, Nanos interval) {
  std::string bytes;
  {
    pbf_writer request(bytes);
    pbf_writer list(request, field::kRequestSubscribe);
    if (!group.target.empty())
      pbf_writer(list, field::kListPrefix).add_string(field::kPathTarget, group.target);
    for (const Pattern& pattern : group.subscribe) {
      pbf_writer subscription(list, field::kListSubscription);
      {
        pbf_writer path(subscription, field::kSubscriptionPath);
        if (!group.origin.empty()) path.add_string(field::kPathOrigin, group.origin);
        write_path(path, pattern);
      }
      subscription.add_enum(field::kSubscriptionMode, kSampleMode);
      subscription.add_int64(field::kSubscriptionInterval, interval);
    }
    list.add_enum(field::kListEncoding, static_cast<std::int32_t>(encoding));
  }
  return bytes;
}

Message decode_response(std::string_view bytes, const Changes& changes) {
  try {
    for (pbf_reader reader = reader_of(bytes); reader.next(); reader.skip()) {
      if (reader.tag_and_type() == varint(field::kResponseSync)) return Message::sync;
      if (reader.tag_and_type() == sized(field::kResponseError)) return Message::error;
      if (reader.tag_and_type() == sized(field::kResponseUpdate)) {
        const auto view = reader.get_view();
        read_notification({view.data(), view.size()}, changes);
        return Message::notification;
      }
    }
    return Message::unknown;
  } catch (const protozero::exception&) {
    return Message::malformed;
  }
}

}  // namespace whystall::gnmi
