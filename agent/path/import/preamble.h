// What the lines above a report's rows say about it: the tool's own heading, and the command.
#pragma once

#include "path/import/draft.h"
#include "path/import/formats.h"

namespace whystall {

// The most from a heading down to the first row. Mail may have wrapped each.
inline constexpr std::size_t kHeadingLines = 4;

// Up to `most` lines above the cursor that are neither blank nor of another report, nearest first.
std::vector<std::string_view> lines_above(const Cursor& at, std::size_t most);

// "traceroute to NAME (ADDRESS) from SOURCE", or a switch's "Tracing the route to ADDRESS".
bool is_traceroute_heading(std::string_view line);
// These two take the source and the target from a heading above the cursor, and say if they did.
bool read_traceroute_heading(const Cursor& at, Draft& draft);
bool read_windows_heading(const Cursor& at, Draft& draft);

// The command that made a report, where that was pasted with it.
struct PastedCommand {
  std::string target;
  std::optional<Protocol> protocol;  // only if a flag chooses it
  std::optional<int> most_hops;
};

PastedCommand command_above(const Cursor& at, std::string_view tool);

// Completes the draft with what its command says, and adds it to the reports.
void add_report(Draft& draft, Ending ending, const PastedCommand& command, Cursor& at);

}  // namespace whystall
