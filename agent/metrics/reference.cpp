#include "metrics/reference.h"

#include <fmt/format.h>

#include "base/text.h"

namespace whystall {

std::string metric_reference(std::span<const Metric* const> metrics) {
  constexpr std::array kKinds{"counter", "gauge", "histogram"};
  std::string table = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n";
  for (const Metric* entry : metrics) {
    table += fmt::format("| `{}` | {} | {} | {} |\n", entry->name,
                         kKinds[static_cast<std::size_t>(entry->kind)],
                         fmt::join(split(entry->labels), ", "), entry->help);
  }
  return table;
}

}  // namespace whystall
