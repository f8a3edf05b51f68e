#pragma once

#include <cstring>
#include <string>

#include "whystall/abi.h"

namespace whystall {

// A task's name from a record, which a race may have left without its terminator.
inline std::string task_name(const char* name) { return {name, ::strnlen(name, WS_NAME_SIZE)}; }

}  // namespace whystall
