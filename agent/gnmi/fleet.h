#pragma once

#include <map>

#include "gnmi/session.h"

namespace whystall::gnmi {

// The sessions with all switches. The transport must outlive it.
class Fleet {
 public:
  explicit Fleet(Transport& transport, Session::Clock clock = monotonic_now)
      : transport_(transport), clock_(clock) {}

  // Watches these switches and no others. One whose settings are as before keeps its session.
  void take_over(std::vector<SwitchConfig> switches);
  void tend();

  std::vector<SwitchConfig> unconnected() const;
  // For that switch's next connection.
  void renew(const std::string& name, Credentials credentials);

  // Readings keep pointers into the store, so every call must pass the same store, and nothing else
  // may remove series from it. `now` must be later than in the last call.
  void publish(SeriesStore& store, Nanos now);

 private:
  Transport& transport_;
  Session::Clock clock_;
  std::map<std::string, Session> sessions_;  // by name
};

}  // namespace whystall::gnmi
