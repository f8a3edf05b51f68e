#include "frame/node.h"

#include "frame/arithmetic.h"

namespace whystall {

void keep_latest_limits(std::vector<IoLimit>& total, const std::vector<IoLimit>& later) {
  if (!later.empty()) total = later;
}

NodeCounters change_between(const NodeCounters& earlier, const NodeCounters& later) {
  NodeCounters change = later;
  fields::subtract(change, earlier);

  const auto idle = [](const auto& entry) { return entry.second.requests == 0; };
  std::erase_if(change.io_owners, idle);
  std::erase_if(change.io_submitters, idle);
  return change;
}

void append(NodeCounters& total, const NodeCounters& later) { fields::add(total, later); }

std::string_view file_op_name(WaitKind kind) {
  switch (kind) {
    case WaitKind::read:
      return "read";
    case WaitKind::fault:
      return "page_fault";
    case WaitKind::write:
      return "write";
    case WaitKind::sync:
      return "sync";
    default:
      return "metadata";
  }
}

}  // namespace whystall
