#include "collect/jobs/client_selections.h"

#include <algorithm>
#include <utility>

namespace whystall {

namespace {

// Longer than the analysis lags behind the frames.
constexpr Nanos kRememberBorrowed = 5 * kSecond;

}  // namespace

void ClientSelections::add(ClientId id, ClientTerms terms, bool wants_all,
                           std::optional<UserId> owner) {
  clients_.emplace(
      id, Client{terms.is_live ? terms : ClientTerms{false, false, false}, wants_all, owner});
}

void ClientSelections::add_processes(ClientId id, std::set<Pid> pids) {
  if (const auto client = clients_.find(id); client != clients_.end())
    client->second.joining.merge(pids);
}

std::size_t ClientSelections::count(bool ClientTerms::*term) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(clients_, [&](const auto& entry) { return entry.second.terms.*term; }));
}

bool ClientSelections::any_for(Pid pid, bool ClientTerms::*term) const {
  return std::ranges::any_of(clients_, [&](const auto& entry) {
    const Client& client = entry.second;
    return client.terms.*term &&
           ((client.wants_all && !client.owner) || client.family.contains(pid));
  });
}

std::set<Pid> ClientSelections::without_borrowed(std::set<Pid> watched) const {
  for (const Pid pid : borrowed_) watched.erase(pid);
  return watched;
}

void ClientSelections::add_roots(const std::set<Pid>& watched, std::set<Pid>& roots) {
  if (clients_.empty() && borrowed_.empty()) return;
  own_ = without_borrowed(watched);
  own_.insert(roots.begin(), roots.end());
  for (auto& [id, client] : clients_) {
    for (const Pid pid : std::exchange(client.joining, {})) {
      client.family.try_emplace(pid);
      if (!client.terms.is_live) continue;
      roots.insert(pid);
      if (!own_.contains(pid)) borrowed_.insert(pid);
    }
  }
}

void ClientSelections::disown(const std::set<Pid>& pids) {
  borrowed_.insert(pids.begin(), pids.end());
  in_doubt_.insert(pids.begin(), pids.end());
}

void ClientSelections::follow(const Frame& frame) {
  in_doubt_.clear();
  std::erase_if(borrowed_at_,
                [&](const auto& old) { return old.second < frame.time - kRememberBorrowed; });
  if (clients_.empty() && borrowed_.empty()) return;
  std::set<Pid> present;
  for (const ThreadSample* thread : threads_by_age(frame)) {
    if (thread->is_outsider()) continue;
    present.insert(thread->pid);
    if (own_.contains(thread->pid) || own_.contains(thread->parent_pid)) {
      own_.insert(thread->pid);
      borrowed_.erase(thread->pid);
      borrowed_at_.erase(thread->pid);
    } else if (borrowed_.contains(thread->parent_pid)) {
      borrowed_.insert(thread->pid);
    }
    for (auto& [id, client] : clients_) {
      if (client.owner && thread->user != client.owner) {
        client.family.erase(thread->pid);
        continue;
      }
      if (!client.family.contains(thread->parent_pid) && !client.family.contains(thread->pid) &&
          !(client.owner && client.wants_all))
        continue;
      Nanos& started = client.family[thread->pid];
      if (thread->tid == thread->pid) started = thread->started;
    }
  }
  const auto is_gone = [&](Pid pid) { return !present.contains(pid); };
  std::erase_if(borrowed_, is_gone);
  for (const Pid pid : borrowed_) borrowed_at_[pid] = frame.time;
  for (auto& [id, client] : clients_)
    std::erase_if(client.family, [&](const auto& entry) { return is_gone(entry.first); });
}

std::set<Pid> ClientSelections::unwanted() const {
  std::set<Pid> pids = borrowed_;
  for (const Pid pid : in_doubt_) pids.erase(pid);
  for (const auto& [id, client] : clients_) {
    for (const auto& [pid, started] : client.family) pids.erase(pid);
  }
  return pids;
}

}  // namespace whystall
