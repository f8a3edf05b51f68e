#pragma once

#include <string_view>

namespace whystall {

// Linux 5.19 began to take a lock when BPF copies a job's memory into a map. In an interrupt or the
// scheduler, that can hang the node. 6.1.36, 6.3.10 and 6.4 no longer take it.
//
// The arguments are what `uname -r` and `uname -v` print.
bool may_hang_on_user_reads(std::string_view release, std::string_view version);

}  // namespace whystall
