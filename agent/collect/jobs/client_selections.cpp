#include "collect/jobs/client_selections.h"

#include <algorithm>

namespace whystall {

namespace {

constexpr Nanos kRememberBorrowed = 5 * kSecond;

}  // namespace

void Guests::add(GuestId id, Selector selector, GuestTerms terms) {
  const bool wants_all = selector.selects_nothing();
  guests_.emplace(id, Guest{std::move(selector),
                            terms.is_live ? terms : GuestTerms{false, false, false},
                            wants_all,
                            {}});
}

bool Guests::any(bool GuestTerms::*term) const {
  return std::ranges::any_of(guests_, [&](const auto& entry) { return entry.second.terms.*term; });
}

bool Guests::any_for(Pid pid, bool GuestTerms::*term) const {
  return std::ranges::any_of(guests_, [&](const auto& entry) {
    const Guest& guest = entry.second;
    return guest.terms.*term && (guest.wants_all || guest.family.contains(pid));
  });
}

std::set<Pid> Guests::without_borrowed(std::set<Pid> watched) const {
  for (const Pid pid : borrowed_) watched.erase(pid);
  return watched;
}

void Guests::add_roots(Nanos now, const std::set<Pid>& watched, InvocationReader& invocations,
                       std::set<Pid>& roots) {
  if (guests_.empty() && borrowed_.empty()) return;
  own_ = without_borrowed(watched);
  own_.insert(roots.begin(), roots.end());
  for (auto& [id, guest] : guests_) {
    const std::set<Pid> found = guest.selector.find(now, invocations);
    if (!guest.terms.is_live) {
      guest.family = guest.selector.descendants_among(watched, found);
      continue;
    }
    for (const Pid pid : found) {
      guest.family.insert(pid);
      roots.insert(pid);
      if (!own_.contains(pid)) borrowed_.insert(pid);
    }
  }
}

void Guests::disown(const std::set<Pid>& pids) {
  borrowed_.insert(pids.begin(), pids.end());
  in_doubt_.insert(pids.begin(), pids.end());
}

void Guests::follow(const Frame& frame) {
  in_doubt_.clear();
  std::erase_if(borrowed_at_,
                [&](const auto& old) { return old.second < frame.time - kRememberBorrowed; });
  if (guests_.empty() && borrowed_.empty()) return;
  std::set<Pid> present;
  for (const ThreadSample* thread : threads_by_age(frame)) {
    present.insert(thread->pid);
    if (own_.contains(thread->pid) || own_.contains(thread->parent_pid)) {
      own_.insert(thread->pid);
      borrowed_.erase(thread->pid);
      borrowed_at_.erase(thread->pid);
    } else if (borrowed_.contains(thread->parent_pid)) {
      borrowed_.insert(thread->pid);
    }
    for (auto& [id, guest] : guests_) {
      if (guest.family.contains(thread->parent_pid)) guest.family.insert(thread->pid);
    }
  }
  const auto is_gone = [&](Pid pid) { return !present.contains(pid); };
  std::erase_if(borrowed_, is_gone);
  for (const Pid pid : borrowed_) borrowed_at_[pid] = frame.time;
  for (auto& [id, guest] : guests_) std::erase_if(guest.family, is_gone);
}

std::set<Pid> Guests::unwanted() const {
  std::set<Pid> pids = borrowed_;
  for (const Pid pid : in_doubt_) pids.erase(pid);
  for (const auto& [id, guest] : guests_) {
    for (const Pid pid : guest.family) pids.erase(pid);
  }
  return pids;
}

}  // namespace whystall
