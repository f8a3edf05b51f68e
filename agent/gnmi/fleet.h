#pragma once

#include <deque>

#include "gnmi/session.h"

namespace whystall::gnmi {

// The sessions with all switches. The config and the transport must outlive it.
class Fleet {
 public:
  Fleet(const Config& config, Transport& transport, Session::Clock clock = monotonic_now) {
    for (const SwitchConfig& one : config.switches) sessions_.emplace_back(one, transport, clock);
  }

  void tend() {
    for (Session& session : sessions_) session.tend();
  }

  bool is_connected(std::size_t index) const { return sessions_[index].is_connected(); }

  // Readings keep pointers into the store, so every call must pass the same store, and nothing else
  // may remove series from it. `now` must be later than in the last call.
  void publish(SeriesStore& store, Nanos now) {
    for (Session& session : sessions_) {
      session.readings().renew(store, now);
      session.write_health(store, now);
    }
    store.expire_unseen_since(now);
    for (Session& session : sessions_) session.readings().write(store, now);
  }

 private:
  std::deque<Session> sessions_;
};

}  // namespace whystall::gnmi
