// Turns the text of a leaf into a value. Text that is not understood gives no value, never zero.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gnmi/profile.h"

namespace whystall::gnmi {

std::optional<double> number_for(const Rule& rule, std::string_view text);

// An IP address without its prefix length or zone, so that it equals a traced hop's address.
std::optional<std::string> plain_address(std::string_view text);

}  // namespace whystall::gnmi
