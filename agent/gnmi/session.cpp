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

}  // namespace

Session::Session(const SwitchConfig& config, Transport& transport, Clock clock)
    : config_(config),
      transport_(transport),
      clock_(clock),
      readings_(config),
      backoff_(config.max_backoff) {
  while (subscriptions_.size() < config.profile->groups.size())
    subscriptions_.push_back({Backoff(config.max_backoff)});
}

void Session::tend() {
  const Nanos now = clock_();
  if (!connection_ && now >= connect_at_) connect(now);
  if (!connection_) return;
  bool is_any_open = false;
  for (std::size_t group = 0; group < subscriptions_.size(); ++group) {
    Subscription& subscription = subscriptions_[group];
    if (!subscription.stream && is_up() && now >= subscription.retry_at) start(group, now);
    if (!subscription.stream) continue;
    if (const auto failure = failure_of(subscription, now)) {
      end(group, *failure, now);
      continue;
    }
    is_any_open = true;
    if (now >= resting_until_) subscription.stream->read_next();
  }
  // The next attempt gets a new connection, since this one may be dead without a sign.
  if (!is_any_open) {
    connection_.reset();
    connect_at_ = now + backoff_.next_wait(up_since_ ? heard_ - *up_since_ : 0);
    up_since_.reset();
  }
  if (readings_.has_overflowed() && !std::exchange(has_told_of_overflow_, true)) {
    spdlog::warn("switch '{}' has more than {} series, and the rest are left out; raise max_series",
                 config_.name, config_.max_series);
  }
}

void Session::write_health(SeriesStore& store, Nanos now) {
  const std::string owner = "session with " + config_.name;
  store.note_seen(owner, now);
  store.at(kSwitchMetrics.up, {config_.name}).value = is_up() ? 1 : 0;
  store.at(kSwitchMetrics.reconnects, {config_.name}, owner).value += std::exchange(reconnects_, 0);
  for (std::size_t group = 0; group < subscriptions_.size(); ++group) {
    store.at(kSwitchMetrics.subscription_up, {config_.name, config_.profile->groups[group].name})
        .value = subscriptions_[group].is_served ? 1 : 0;
  }
}

bool Session::is_up() const { return std::ranges::any_of(subscriptions_, &Subscription::has_data); }

void Session::connect(Nanos now) {
  connection_ = transport_.connect(config_, config_.credentials);
  heard_ = now;
  for (std::size_t group = 0; group < subscriptions_.size(); ++group) start(group, now);
}

void Session::start(std::size_t group, Nanos now) {
  const Profile& profile = *config_.profile;
  Subscription& subscription = subscriptions_[group];
  if (std::exchange(subscription.was_tried, true)) ++reconnects_;
  subscription.started = subscription.heard = now;
  subscription.stream = connection_->subscribe(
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
  if (kind != Message::unknown) subscription.is_served = true;
  if (kind == Message::notification) {
    subscription.has_data = true;
    subscription.heard = heard_ = now;
    if (!up_since_) {
      up_since_ = now;
      spdlog::log(complaint_.empty() ? spdlog::level::debug : spdlog::level::info,
                  "switch '{}' sends data", config_.name);
      complaint_.clear();
    }
  }
  if (now >= resting_until_) subscription.stream->read_next();
}

std::optional<Error> Session::failure_of(const Subscription& subscription, Nanos now) const {
  if (subscription.fault) return subscription.fault;
  if (const auto status = subscription.stream->ending()) return explain_ending(*status);
  // A group with nothing to report, such as LLDP with no neighbours, is rightly silent.
  const bool is_empty = subscription.is_served && !subscription.has_data;
  if (now - (is_empty ? heard_ : subscription.heard) <= config_.longest_silence())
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
  subscription.stream.reset();
  subscription.fault.reset();
  subscription.is_served = subscription.has_data = false;
  readings_.withdraw_group(group);

  const std::string subject = fmt::format("switch '{}'", config_.name);
  const bool is_alone = std::ranges::any_of(subscriptions_, [&](const Subscription& other) {
    return other.stream && !failure_of(other, now);
  });
  if (is_alone) {
    complain(subscription.complaint,
             fmt::format("{}, group {}", subject, config_.profile->groups[group].name), why);
  } else {
    complain(complaint_, subject, why);
  }
}

// A complaint is a warning the first time, and is logged at debug level when it repeats.
void Session::complain(std::string& last, const std::string& subject, const Error& why) {
  const bool is_new = std::exchange(last, why.what) != why.what;
  spdlog::log(is_new ? spdlog::level::warn : spdlog::level::debug, "{}: {}; {}", printable(subject),
              why.what, why.remedy);
}

}  // namespace whystall::gnmi
