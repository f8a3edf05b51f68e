// A stand-in for gRPC, which delivers the messages that a test makes.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <sstream>

#include <fmt/format.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include "gnmi/fleet.h"
#include "support/gnmi_messages.h"

namespace whystall::gnmi {

using Shown = std::map<std::string, double>;  // by the labels after `switch`

inline constexpr std::string_view kOneSwitch = "switches: [{name: leaf, address: 'localhost:1'}]\n";

struct FakeCall {
  Connection::Receiver receiver;
  std::size_t connection = 0;  // its place in Bench::connections
  Nanos started = 0;
  std::optional<Status> ending;
  bool is_open = true;
  bool wants_message = false;
};

struct FakeStream : Stream {
  explicit FakeStream(FakeCall& made) : call(made) {}
  ~FakeStream() override { call.is_open = false; }
  void read_next() override { call.wants_message = true; }
  std::optional<Status> ending() const override { return call.ending; }

  FakeCall& call;
};

// Holds the warnings that are logged while it lives.
class GnmiWarnings {
 public:
  GnmiWarnings() {
    auto logger = std::make_shared<spdlog::logger>(
        "test", std::make_shared<spdlog::sinks::ostream_sink_st>(text_));
    logger->set_pattern("%v");
    logger->set_level(spdlog::level::warn);
    spdlog::set_default_logger(logger);
  }
  ~GnmiWarnings() { spdlog::set_default_logger(usual_); }

  std::string take() { return std::exchange(text_, {}).str(); }

 private:
  std::shared_ptr<spdlog::logger> usual_ = spdlog::default_logger();
  std::ostringstream text_;
};

inline Nanos bench_time = 0;

// Switches whose part the test plays. Groups are named for the first.
class Bench : public Transport {
 public:
  enum class Start { all_accepted, unanswered };

  explicit Bench(const std::string& more = {}, Start start = Start::all_accepted)
      : fleet_(*this, [] { return bench_time; }) {
    reload(parse_config(std::string(kOneSwitch) + more, "c.yml").value());
    if (start == Start::all_accepted) accept_all();
  }

  void reload(const Config& config) {
    first_ = config.switches.at(0);
    fleet_.take_over(config.switches);
    fleet_.tend();
  }

  // Answers each new subscription, until no more come.
  void accept_all() {
    for (; accepted_ < calls.size(); ++accepted_) {
      if (calls[accepted_].is_open) calls[accepted_].receiver(sync_message());
      fleet_.tend();
    }
  }

  std::unique_ptr<Connection> connect(const SwitchConfig& config, const Credentials&) override {
    connections.push_back(config.name);
    return std::make_unique<FakeConnection>(*this, connections.size() - 1);
  }

  void run_until(Nanos deadline) override {
    while (bench_time < deadline) {
      bench_time += 100 * kMillisecond;
      fleet_.tend();
    }
  }
  void pass(Nanos seconds) { run_until(bench_time + seconds * kSecond); }

  FakeCall& call(std::string_view name) {
    const Group& group = *std::ranges::find(first_.profile->groups, name, &Group::name);
    return *latest_.at(
        {first_.name, encode_subscribe(group, first_.profile->encoding, first_.interval)});
  }

  void send(std::string_view group, const std::string& message) {
    ASSERT_TRUE(call(group).is_open) << group;
    call(group).wants_message = false;
    call(group).receiver(message);
  }

  const std::map<Labels, Series>& published(const Metric& metric) {
    fleet_.tend();
    fleet_.publish(store_, ++bench_time);
    return store_.of(metric);
  }

  Shown shown(const Metric& metric) {
    Shown found;
    for (const auto& [labels, series] : published(metric))
      found[fmt::format("{}", fmt::join(labels.begin() + 1, labels.end(), " "))] = series.value;
    return found;
  }

  std::deque<FakeCall> calls;
  std::vector<std::string> connections;  // the switch of each that was made

 private:
  struct FakeConnection : Connection {
    FakeConnection(Bench& owner, std::size_t place) : bench(owner), number(place) {}
    std::unique_ptr<Stream> subscribe(const std::string& request, Receiver receiver) override {
      bench.latest_[{bench.connections[number], request}] =
          &bench.calls.emplace_back(FakeCall{std::move(receiver), number, bench_time});
      return std::make_unique<FakeStream>(bench.calls.back());
    }
    Bench& bench;
    std::size_t number;
  };

  SwitchConfig first_;
  std::map<std::pair<std::string, std::string>, FakeCall*> latest_;  // by switch and request
  std::size_t accepted_ = 0;
  SeriesStore store_;
  Fleet fleet_;
};

}  // namespace whystall::gnmi
