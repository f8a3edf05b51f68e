#pragma once

#include "cluster/model/facts.h"

namespace whystall {

// A fix reaches a store as a setting's name and numbers, and this makes a sentence of it again.
// Empty if only the node's own report can say what to do.
std::string fix_in_words(const NodeFix& fix, const std::string& workers);

}  // namespace whystall
