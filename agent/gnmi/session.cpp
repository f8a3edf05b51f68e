#include "gnmi/session.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "base/units.h"
#include "gnmi/endings.h"

namespace whystall::gnmi {
namespace {

// All switches share one thread, and one that floods may have only a quarter of it: each message
// puts off the next read by four times the CPU time that it took.
constexpr Nanos kRestPerWork = 4;
// Idle time counts towards that rest, up to this much, so that a sample's burst is read at once.
constexpr Nanos kSavedRest = 2 * kSecond;
// Roughly what gRPC spends on a message before we can time it.
constexpr Nanos kWorkInGrpc = 20'000;
// A subscription that gets no answer holds up the next for no longer than this.
constexpr Nanos kLongestTurn = 2 * kSecond;
// A switch that is busy, as with a subscription that we have ended, would refuse the next group.
constexpr Nanos kWaitWhenBusy = 500 * kMillisecond;

}  // namespace

Session::Session(SwitchConfig config, Transport& transport, Clock clock)
    : config_(std::move(config)),
      transport_(transport),
      clock_(clock),
      readings_(config_),
      backoff_(config_.max_backoff) {
  while (subscriptions_.size() < config_.profile->groups.size())
    subscriptions_.push_back({Backoff(config_.max_backoff)});
}

void Session::tend() {
  const Nanos now = clock_();
  if (!is_connected() && now >= connect_at_) connect(now);
  for (std::size_t group = 0; group < subscriptions_.size(); ++group) {
    if (const auto failure = failure_of(subscriptions_[group], now)) {
      end(group, *failure, now);
      if (!is_connected()) disconnect(*failure, now);
    }
  }
  if (const auto group = next_in_turn(now)) start(*group, now);
  for (const Subscription& subscription : subscriptions_) {
    if (subscription.stream && now >= resting_until_) subscription.stream->read_next();
  }
  tell_of_readings();
}

void Session::write_health(SeriesStore& store, Nanos now) {
  const std::string owner = "session with " + config_.name;
  store.note_seen(owner, now);
  store.at(kSwitchMetrics.up, {config_.name}, owner).value = is_up() ? 1 : 0;
  store.at(kSwitchMetrics.reconnects, {config_.name}, owner).value += std::exchange(reconnects_, 0);
  for (std::size_t group = 0; group < subscriptions_.size(); ++group) {
    // A reload may take a group away and leave the switch, so each is an owner.
    const std::string& name = config_.profile->groups[group].name;
    const std::string group_owner = fmt::format("group {} of the {}", name, owner);
    store.note_seen(group_owner, now);
    store.at(kSwitchMetrics.subscription_up, {config_.name, name}, group_owner).value =
        subscriptions_[group].is_served ? 1 : 0;
  }
}

bool Session::is_connected() const {
  return std::ranges::any_of(subscriptions_, [](const Subscription& subscription) {
    return subscription.stream || subscription.awaits_turn;
  });
}

bool Session::is_up() const { return std::ranges::any_of(subscriptions_, &Subscription::has_data); }

void Session::connect(Nanos now) {
  heard_ = now;
  for (Subscription& subscription : subscriptions_) {
    subscription.awaits_turn = true;
    subscription.retry_at = 0;
  }
}

// The next attempt gets a new connection, since this one may be dead without a sign.
void Session::disconnect(const Error& why, Nanos now) {
  shared_connection_.reset();
  connect_at_ = now + backoff_.next_wait(up_since_ ? heard_ - *up_since_ : 0);
  up_since_.reset();
  for (Subscription& subscription : subscriptions_) subscription.untold.reset();
  complain(complaint_, subject(), why);
}

// The group that has been due for longest goes first, so one that keeps failing starves no other.
std::optional<std::size_t> Session::next_in_turn(Nanos now) const {
  if (now < next_turn_) return std::nullopt;
  // Groups of a switch that has died time out one by one. Retrying those would keep its dead
  // connection in use.
  const bool is_alive = is_up() && now - heard_ <= config_.longest_silence() / 2;
  std::optional<std::size_t> next;
  for (std::size_t group = 0; group < subscriptions_.size(); ++group) {
    const Subscription& one = subscriptions_[group];
    const bool is_due = one.awaits_turn || (is_alive && !one.stream && now >= one.retry_at);
    if (is_due && (!next || one.retry_at < subscriptions_[*next].retry_at)) next = group;
  }
  return next;
}

void Session::start(std::size_t group, Nanos now) {
  const Profile& profile = *config_.profile;
  Subscription& subscription = subscriptions_[group];
  if (std::exchange(subscription.was_tried, true)) ++reconnects_;
  subscription.awaits_turn = false;
  subscription.started = subscription.heard = now;
  last_started_ = group;
  next_turn_ = now + kLongestTurn;
  auto& connection =
      profile.has_connection_per_group ? subscription.own_connection : shared_connection_;
  if (!connection) connection = transport_.connect(config_, config_.credentials);
  subscription.stream = connection->subscribe(
      encode_subscribe(profile.groups[group], profile.encoding, config_.interval),
      [this, group](std::string_view message) { receive(group, message); });
}

void Session::receive(std::size_t group, std::string_view message) {
  Subscription& subscription = subscriptions_[group];
  const Nanos now = clock_();
  const Nanos work_before = thread_cpu_time();
  const Message kind = readings_.take(group, message, now);
  const Nanos work = thread_cpu_time() - work_before + kWorkInGrpc;
  resting_until_ = std::max(resting_until_, now - kSavedRest) + kRestPerWork * work;

  if (kind == Message::malformed || kind == Message::error) {
    subscription.fault = {ErrorKind::failed,
                          kind == Message::error ? "it sent an error" : "it sent what is not gNMI",
                          "check the address, and see the switch's log"};
    return;
  }
  if (kind != Message::unknown && !std::exchange(subscription.is_served, true) &&
      group == last_started_)
    next_turn_ = now;
  if (kind == Message::notification) {
    subscription.has_data = true;
    subscription.heard = now;
    note_data(now);
  }
  if (now >= resting_until_) subscription.stream->read_next();
}

void Session::note_data(Nanos now) {
  heard_ = now;
  if (!up_since_) {
    up_since_ = now;
    spdlog::log(complaint_.empty() ? spdlog::level::debug : spdlog::level::info,
                "switch '{}' sends data", config_.name);
    complaint_.clear();
  }
  // The switch lives, so what has failed before now was the fault of single groups.
  for (std::size_t group = 0; group < subscriptions_.size(); ++group) {
    Subscription& subscription = subscriptions_[group];
    if (!subscription.untold) continue;
    complain(subscription.complaint,
             fmt::format("{}, group {}", subject(), config_.profile->groups[group].name),
             *subscription.untold);
    subscription.untold.reset();
  }
}

std::optional<Error> Session::failure_of(const Subscription& subscription, Nanos now) const {
  if (!subscription.stream) return std::nullopt;
  if (subscription.fault) return subscription.fault;
  if (const auto status = subscription.stream->ending()) return explain_ending(*status);
  // A group with nothing to report, such as LLDP with no neighbours, is rightly silent.
  const bool is_empty = subscription.is_served && !subscription.has_data;
  if (now - (is_empty ? std::max(heard_, subscription.heard) : subscription.heard) <=
      config_.longest_silence())
    return std::nullopt;
  return Error{ErrorKind::failed,
               "it sent no data for " + format_seconds(to_seconds(config_.longest_silence())),
               "check the switch and the network to it"};
}

void Session::end(std::size_t group, const Error& why, Nanos now) {
  Subscription& subscription = subscriptions_[group];
  const Nanos lasted = subscription.heard - subscription.started;
  subscription.retry_at = now + subscription.backoff.next_wait(lasted);
  if (lasted > config_.longest_silence()) subscription.complaint.clear();
  if (group == last_started_ && !subscription.is_served) next_turn_ = now;
  if (const auto status = subscription.stream->ending(); !status || is_busy(*status))
    next_turn_ = std::max(next_turn_, now + kWaitWhenBusy);
  subscription.stream.reset();
  subscription.own_connection.reset();
  subscription.fault.reset();
  subscription.untold = why;
  subscription.is_served = subscription.has_data = false;
  readings_.withdraw_group(group);
}

void Session::tell_of_readings() {
  if (readings_.has_overflowed() && !std::exchange(has_told_of_overflow_, true)) {
    spdlog::warn("switch '{}' has more than {} series, and the rest are left out; raise max_series",
                 config_.name, config_.max_series);
  }
  const std::optional<Error>& trouble = readings_.trouble_with_names();
  if (!trouble) {
    complaint_of_names_.clear();
  } else if (trouble->what != complaint_of_names_) {
    complain(complaint_of_names_, subject(), *trouble);
  }
}

std::string Session::subject() const { return fmt::format("switch '{}'", config_.name); }

// A complaint is a warning the first time, and is logged at debug level when it repeats.
void Session::complain(std::string& last, const std::string& subject, const Error& why) {
  const bool is_new = std::exchange(last, why.what) != why.what;
  spdlog::log(is_new ? spdlog::level::warn : spdlog::level::debug, "{}: {}; {}", printable(subject),
              why.what, why.remedy);
}

}  // namespace whystall::gnmi
