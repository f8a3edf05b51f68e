// Keeps one switch's subscriptions alive.
//
// A switch has one subscription for each group of its profile. They start in turn, since Cumulus
// refuses one while it sets up another. One that fails or falls silent is made again after a
// growing wait. When none is left, all begin again on new connections. All sessions run on one
// thread, so none of them may block.
#pragma once

#include "base/backoff.h"
#include "gnmi/readings.h"
#include "gnmi/transport.h"

namespace whystall::gnmi {

class Session {
 public:
  using Clock = Nanos (*)();

  Session(SwitchConfig config, Transport& transport, Clock clock = monotonic_now);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Ends what has failed or gone silent, and starts what is due.
  void tend();

  const SwitchConfig& config() const { return config_; }
  void renew(Credentials credentials) { config_.credentials = std::move(credentials); }
  // Whether a subscription is open, or has yet to have its turn.
  bool is_connected() const;
  Readings& readings() { return readings_; }
  void write_health(SeriesStore& store, Nanos now);

 private:
  struct Subscription {
    Backoff backoff;
    std::unique_ptr<Connection> own_connection;  // if the profile asks for one
    std::unique_ptr<Stream> stream;
    Nanos retry_at = 0;
    Nanos started = 0;
    Nanos heard = 0;
    bool awaits_turn = false;  // it has not been tried since the switch was last given up
    bool is_served = false;    // the switch has accepted it, though perhaps with nothing to report
    bool has_data = false;
    bool was_tried = false;
    std::optional<Error> fault;   // found in a message
    std::optional<Error> untold;  // why it ended, until we know whether the whole switch failed
    std::string complaint;        // the last one logged
  };

  bool is_up() const;
  void connect(Nanos now);
  void disconnect(const Error& why, Nanos now);
  std::optional<std::size_t> next_in_turn(Nanos now) const;
  void start(std::size_t group, Nanos now);
  void receive(std::size_t group, std::string_view message);
  void note_data(Nanos now);
  std::optional<Error> failure_of(const Subscription& subscription, Nanos now) const;
  void end(std::size_t group, const Error& why, Nanos now);
  void tell_of_readings();
  std::string subject() const;
  static void complain(std::string& last, const std::string& subject, const Error& why);

  SwitchConfig config_;
  Transport& transport_;
  Clock clock_;
  Readings readings_;
  std::unique_ptr<Connection> shared_connection_;
  std::vector<Subscription> subscriptions_;  // one for each group
  Backoff backoff_;
  Nanos connect_at_ = 0;
  std::size_t last_started_ = 0;
  Nanos next_turn_ = 0;
  std::optional<Nanos> up_since_;
  Nanos heard_ = 0;
  Nanos resting_until_ = 0;
  double reconnects_ = 0;  // since they were last written
  std::string complaint_;
  std::string complaint_of_names_;
  bool has_told_of_overflow_ = false;
};

}  // namespace whystall::gnmi
