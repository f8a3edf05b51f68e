// Keeps one switch's subscriptions alive.
//
// A switch has one connection, and on it one subscription for each group of its profile. One that
// fails or falls silent is made again after a growing wait. When none is left, the connection is
// made again too. All sessions run on one thread, so none of them may block.
#pragma once

#include "base/backoff.h"
#include "gnmi/readings.h"
#include "gnmi/transport.h"

namespace whystall::gnmi {

class Session {
 public:
  using Clock = Nanos (*)();

  Session(const SwitchConfig& config, Transport& transport, Clock clock = monotonic_now);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Ends what has failed or gone silent, and starts what is due.
  void tend();

  bool is_connected() const { return connection_ != nullptr; }
  Readings& readings() { return readings_; }
  void write_health(SeriesStore& store, Nanos now);

 private:
  struct Subscription {
    Backoff backoff;
    std::unique_ptr<Stream> stream;
    Nanos retry_at = 0;
    Nanos started = 0;
    Nanos heard = 0;
    bool is_served = false;  // the switch has accepted it, though perhaps with nothing to report
    bool has_data = false;
    bool was_tried = false;
    std::optional<Error> fault;  // found in a message
    std::string complaint;       // the last one logged
  };

  bool is_up() const;
  void connect(Nanos now);
  void start(std::size_t group, Nanos now);
  void receive(std::size_t group, std::string_view message);
  std::optional<Error> failure_of(const Subscription& subscription, Nanos now) const;
  void end(std::size_t group, const Error& why, Nanos now);
  static void complain(std::string& last, const std::string& subject, const Error& why);

  const SwitchConfig& config_;
  Transport& transport_;
  Clock clock_;
  Readings readings_;
  std::unique_ptr<Connection> connection_;
  std::vector<Subscription> subscriptions_;  // one for each group
  Backoff backoff_;
  Nanos connect_at_ = 0;
  std::optional<Nanos> up_since_;
  Nanos heard_ = 0;
  Nanos resting_until_ = 0;
  double reconnects_ = 0;  // since they were last written
  std::string complaint_;
  bool has_told_of_overflow_ = false;
};

}  // namespace whystall::gnmi
