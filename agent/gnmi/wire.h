// Encodes the request of gNMI's Subscribe, and decodes its responses. Only the fields that we use
// are known, which spares a dependency on libprotobuf.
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
// A place in a switch's data tree, such as /interfaces/interface[name=swp1]/state.
using GnmiPath = std::vector<Element>;

// Numbers are text too, since switches send them either way.
struct Value {
  std::string text;
  bool is_json = false;
};

// Each gNMI path includes the message's prefix, and is valid only during the call.
struct Changes {
  std::function<void(const GnmiPath&)> remove;
  std::function<void(const GnmiPath&, const Value&)> update;
};

enum class Message { notification, sync, error, unknown, malformed };

std::string encode_subscribe(const Group& group, Encoding encoding, Nanos interval);
Message decode_response(std::string_view bytes, const Changes& changes);

}  // namespace whystall::gnmi
