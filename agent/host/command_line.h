// What may be shown of a job's command line. Arguments hold keys and tokens, so the only words that
// leave here are the names of a program, a script or a module.
#pragma once

#include <string_view>

#include "frame/tasks.h"

namespace whystall {

// `cmdline` is as /proc has it. For Python the name is that of the script or module, where the
// options leave no doubt about which word that is. Otherwise it is the program's.
std::string_view command_name(std::string_view cmdline);

// How Python's multiprocessing started the process, if it did.
Launch launch_of(std::string_view cmdline);

}  // namespace whystall
