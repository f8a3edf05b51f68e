// Quantities as people write and read them.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace whystall {

// "500ms", "10s", "1.5m", "1h30m", or a bare number of seconds.
Result<Nanos> parse_duration(std::string_view text, Nanos shortest, Nanos longest);

std::string format_seconds(double seconds);                          // "24 ms"
std::string format_bytes(double bytes);                              // "1.5 GiB"
std::string format_percent(double ratio);                            // "61%"
std::string format_loss(double ratio);                               // "0.15%", "4.9%"
std::string format_count(std::size_t count, std::string_view noun);  // "2 workers"

}  // namespace whystall
