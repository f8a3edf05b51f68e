#pragma once

#include "stall/accounting/thread_work.h"

namespace whystall {

// Fills in the ledger's figures about the loader as a whole, during stalls or not. Besides the
// workers, that is the threads that the walk has `reached`.
void summarise_loader(const TaskTable& tasks, const Rank& rank, const ThreadWork& work,
                      const std::set<Tid>& reached, Span span, Ledger& ledger);

}  // namespace whystall
