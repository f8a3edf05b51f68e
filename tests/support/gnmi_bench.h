// A stand-in for gRPC, which delivers the messages that a test makes.
#pragma once

#include <gtest/gtest.h>

#include <fmt/format.h>

#include "gnmi/fleet.h"
#include "support/gnmi_messages.h"

namespace whystall::gnmi {

using Shown = std::map<std::string, double>;  // by the labels after `switch`

inline constexpr std::string_view kOneSwitch = "switches: [{name: leaf, address: 'localhost:1'}]\n";

struct FakeCall {
  Connection::Receiver receiver;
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

inline Nanos bench_time = 0;

// One switch, whose part the test plays.
class Bench : public Transport {
 public:
  explicit Bench(const std::string& more = {})
      : config_(parse_config(std::string(kOneSwitch) + more, "c.yml").value()),
        fleet_(config_, *this, [] { return bench_time; }) {
    fleet_.tend();
  }

  std::unique_ptr<Connection> connect(const SwitchConfig&, const Credentials&) override {
    connections.push_back(bench_time);
    return std::make_unique<FakeConnection>(*this);
  }

  void run_until(Nanos deadline) override {
    while (bench_time < deadline) {
      bench_time += 100 * kMillisecond;
      fleet_.tend();
    }
  }
  void pass(Nanos seconds) { run_until(bench_time + seconds * kSecond); }

  FakeCall& call(std::string_view name) {
    const SwitchConfig& one = config_.switches[0];
    const Group& group = *std::ranges::find(one.profile->groups, name, &Group::name);
    return *latest_.at(encode_subscribe(group, one.profile->encoding, one.interval));
  }

  void send(std::string_view group, const std::string& message) {
    ASSERT_TRUE(call(group).is_open) << group;
    call(group).wants_message = false;
    call(group).receiver(message);
  }

  Shown shown(const Metric& metric) {
    fleet_.tend();
    fleet_.publish(store_, ++bench_time);
    Shown found;
    for (const auto& [labels, series] : store_.of(metric))
      found[fmt::format("{}", fmt::join(labels.begin() + 1, labels.end(), " "))] = series.value;
    return found;
  }

  std::deque<FakeCall> calls;
  std::vector<Nanos> connections;

 private:
  struct FakeConnection : Connection {
    explicit FakeConnection(Bench& owner) : bench(owner) {}
    std::unique_ptr<Stream> subscribe(const std::string& request, Receiver receiver) override {
      bench.latest_[request] = &bench.calls.emplace_back(FakeCall{std::move(receiver)});
      return std::make_unique<FakeStream>(bench.calls.back());
    }
    Bench& bench;
  };

  Config config_;
  std::map<std::string, FakeCall*> latest_;
  SeriesStore store_;
  Fleet fleet_;
};

}  // namespace whystall::gnmi
