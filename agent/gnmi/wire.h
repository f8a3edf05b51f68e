// The two messages of gNMI's Subscribe, as bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gnmi/profile.h"

namespace whystall::gnmi {

struct Element {
  std::string_view name;
  std::vector<std::pair<std::string_view, std::string_view>> keys;
};
using GnmiPath = std::vector<Element>;

// Numbers are text too, since targets send them either way.
struct Value {
  std::string text;
  bool is_json = false;
};

// Paths are whole, prefix included, and last only for the call.
struct Changes {
  std::function<void(const GnmiPath&)> remove;
  std::function<void(const GnmiPath&, const Value&)> update;
};

enum class Message { notification, sync, error, unknown, malformed };

std::string encode_subscribe(const Group& group, Encoding encoding, Nanos interval);
Message decode_response(std::string_view bytes, const Changes& changes);

}  // namespace whystall::gnmi
