#include "collect/rdma/command_budget.h"

namespace whystall {

Nanos CommandLedger::free_at(int commands, Nanos now) const {
  Nanos free = bookings_.empty() ? now : std::max(now, bookings_.back().first);
  int booked = booked_;
  for (const auto& [time, earlier] : bookings_) {
    if (booked + commands <= limit_) break;
    free = std::max(free, time + window_);
    booked -= earlier;
  }
  return free;
}

Nanos CommandLedger::book(int commands, Nanos now) {
  const Nanos granted = free_at(commands, now);
  for (; !bookings_.empty() && bookings_.front().first + window_ <= granted; bookings_.pop_front())
    booked_ -= bookings_.front().second;
  bookings_.emplace_back(granted, commands);
  booked_ += commands;
  return granted;
}

Nanos CommandLedger::book_if_free(int commands, Nanos now) {
  // Another thread may have read the clock later, and come first.
  const Nanos latest = bookings_.empty() ? now : std::max(now, bookings_.back().first);
  if (const Nanos free = free_at(commands, now); free > latest) return free;
  book(commands, now);
  return now;
}

Nanos CommandBudget::book(Share share, int commands, Nanos now) const {
  return ledgers_.with([&](Ledgers& ledgers) {
    return ledgers.turns[static_cast<std::size_t>(share)].book(commands, now);
  });
}

Nanos CommandBudget::admit(Share share, int commands, Nanos now) const {
  return ledgers_.with([&](Ledgers& ledgers) {
    return ledgers.issued[static_cast<std::size_t>(share)].book_if_free(commands, now);
  });
}

}  // namespace whystall
