// What RDMA counters are taken to mean.
#include <gmock/gmock.h>

#include "collect/rdma/port_series.h"
#include "frame/arithmetic.h"
#include "stall/fabric/findings.h"
#include "stall/fabric/slowdowns.h"
#include "stall/fabric/unseen.h"
#include "support/play.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kFull = 20e9;

// For a second, as of a time in milliseconds.
struct PortRates {
  double sent = kFull;
  double received = kFull;
  std::map<std::string, double> events;
};
using PortScript = std::function<PortRates(int ms)>;

void add_port(const std::string& name, const PortScript& script, int second, Frame& frame) {
  RdmaPort& port = frame.node.rdma[{name}] = {.state = "ACTIVE",
                                              .link_layer = "Ethernet",
                                              .line_rate = 50'000'000'000,
                                              .clock = frame.time};
  std::map<std::string, double> totals;
  for (const auto& [counter, rate] : script(3500).events) port.events.named[counter];
  for (int ms = -20; ms < second * 1000; ms += 20) {
    const PortRates rates = script(ms);
    RdmaSample sample{Play::at(ms),
                      Play::at(ms + 20),
                      {static_cast<std::uint64_t>(rates.sent / 50),
                       static_cast<std::uint64_t>(rates.received / 50)}};
    for (std::size_t way = 0; way < kDirections.size(); ++way)
      port.bytes.named[std::string(kDirections[way])].total += sample.bytes[way];
    for (const auto& [counter, rate] : rates.events) {
      const auto total = static_cast<std::uint64_t>(totals[counter] += rate / 50);
      const std::uint64_t rise = total - std::exchange(port.events.named[counter].total, total);
      if (const RdmaSign* sign = sign_of(counter); sign && sign->is_fast) sample.count(*sign, rise);
    }
    if (ms >= (second - 1) * 1000) frame.rdma_samples[{name}].push_back(sample);
  }
  port.sample_period = port.bytes.named["transmit"].total > 0 ? 100 * kMillisecond : kSecond;
}

Play with_ports(Play play, const std::vector<PortScript>& ports) {
  play.finish_frame = [ports](Frame& frame, int second) {
    for (std::size_t i = 0; i < ports.size(); ++i)
      add_port("mlx5_" + std::to_string(i), ports[i], second, frame);
  };
  return play;
}

std::vector<std::string> kinds_on(const std::vector<PortScript>& ports) {
  std::vector<std::string> kinds;
  for (const Finding& finding : with_ports({}, ports).report().findings)
    kinds.push_back(finding.subject + " " + finding.kind + " " +
                    std::string(name_of(finding.severity)));
  return kinds;
}

PortScript always(const PortRates& rates) {
  return [=](int) { return rates; };
}
PortScript after_two_seconds(const PortRates& rates) {
  return [=](int ms) { return ms < 2000 ? PortRates{} : rates; };
}
PortScript rising(const std::map<std::string, double>& events) {
  return always({.events = events});
}

TEST(Fabric, SaysWhatMovedTogetherEvenIfItWasBrief) {
  const PortScript brief = [](int ms) {
    PortRates rates{.events = {{"roce_adp_retrans", 0}}};
    return ms >= 2500 && ms < 2700 ? PortRates{0.4 * kFull, kFull, {{"roce_adp_retrans", 500}}}
                                   : rates;
  };
  const Report report = with_ports({}, {brief}).report();
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_THAT(report.findings[0].text,
              HasSubstr("bandwidth on mlx5_0 fell 60% while roce_adp_retrans rose by 100"));
  EXPECT_TRUE(report.has_problem());
}

TEST(Fabric, WhatAHealthyFabricDoesIsNoFinding) {
  const PortScript collectives = [](int ms) {
    return ms % 600 < 200 ? PortRates{.events = {{"rp_cnp_handled", 2000}, {"roce_adp_retrans", 2}}}
                          : PortRates{0, 0, {{"rp_cnp_handled", 0}, {"roce_adp_retrans", 0}}};
  };
  EXPECT_THAT(kinds_on({collectives}), IsEmpty());
  EXPECT_THAT(kinds_on({after_two_seconds({0, 0})}), IsEmpty());
  EXPECT_THAT(kinds_on({rising({{"duplicate_request", 900}, {"completer_retry_err", 900}})}),
              IsEmpty());
  EXPECT_THAT(kinds_on({rising({{"rx_corrected_bits_phy", 1e6},
                                {"rx_prio3_pause", 200},
                                {"rx_prio3_pause_duration", 900}})}),
              IsEmpty());
}

TEST(Fabric, ADropIsSeenInTrafficThatComesInFits) {
  const PortScript collectives = [](int ms) {
    const bool lossy = ms >= 2400;
    if (ms % 800 >= (lossy ? 500 : 200)) return PortRates{0, 0, {{"roce_adp_retrans", 0}}};
    return lossy ? PortRates{0.4 * kFull, 0.4 * kFull, {{"roce_adp_retrans", 500}}} : PortRates{};
  };
  EXPECT_THAT(with_ports({}, {collectives}).report().findings.at(0).text, HasSubstr("fell 60%"));
}

TEST(Fabric, AFewMarksDoNotExplainAFall) {
  EXPECT_THAT(kinds_on({after_two_seconds({kFull / 3, kFull / 3, {{"rp_cnp_handled", 50}}})}),
              IsEmpty());
}

TEST(Fabric, PausesOnACardWithNoRdmaTrafficAreNotItsTrouble) {
  EXPECT_THAT(
      kinds_on({always({0, 0, {{"rx_global_pause", 900}, {"rx_global_pause_duration", 3e5}}})}),
      IsEmpty());
}

TEST(Fabric, ACounterThatMovesInLumpsHasNoBursts) {
  std::vector<RdmaSample> lumps;
  for (int ms = 0; ms < 5000; ms += 20)
    lumps.push_back({Play::at(ms), Play::at(ms + 20), {ms % 500 == 480 ? 10'000'000'000U : 0}});
  BurstTable found;
  const auto even = PortSeries("mlx5_0").add(lumps, 50'000'000'000, found);
  EXPECT_THAT(found, IsEmpty());
  EXPECT_EQ(even.back().end - even.back().start, 500 * kMillisecond);
  EXPECT_EQ(even.back().bytes[0], 10'000'000'000U);
}

TEST(Fabric, OneCounterAloneIsOnlyAWarning) {
  EXPECT_THAT(kinds_on({rising({{"out_of_sequence", 1e5}, {"duplicate_request", 900}})}),
              ElementsAre("mlx5_0 rdma_loss warning"));
  EXPECT_THAT(kinds_on({rising({{"packet_seq_err", 1e5}, {"local_ack_timeout_err", 9}})}),
              ElementsAre("mlx5_0 rdma_loss critical"));
}

TEST(Fabric, ThePauseFramesDirectionSaysWhoIsSlow) {
  EXPECT_THAT(kinds_on({rising({{"rx_prio3_pause", 900}, {"rx_prio3_pause_duration", 3e5}})}),
              ElementsAre("mlx5_0 rdma_congestion critical"));
  EXPECT_THAT(kinds_on({rising({{"tx_prio3_pause", 900}, {"tx_prio3_pause_duration", 3e5}})}),
              ElementsAre("mlx5_0 rdma_slow_receiver critical"));
  EXPECT_THAT(with_ports({}, {rising({{"rnr_nak_retry_err", 900}})}).report().findings.at(0).text,
              HasSubstr("a peer is not ready"));
}

TEST(Fabric, ACableExplainsOnlyTheLossThatItCouldCause) {
  EXPECT_THAT(kinds_on({rising({{"rx_crc_errors_phy", 300}, {"packet_seq_err", 900}})}),
              ElementsAre("mlx5_0 rdma_link critical"));
  EXPECT_THAT(kinds_on({rising({{"rx_crc_errors_phy", 3}, {"packet_seq_err", 9000}})}),
              ElementsAre("mlx5_0 rdma_link warning", "mlx5_0 rdma_loss warning"));
  EXPECT_THAT(kinds_on({rising({{"link_downed", 0.3}})}), ElementsAre("mlx5_0 rdma_link critical"));
}

TEST(Fabric, ImbalanceIsAmongPortsThatDoTheSameWork) {
  const PortScript full = always({});
  EXPECT_THAT(kinds_on({full, full, always({kFull / 4, kFull / 4}), full}),
              ElementsAre("mlx5_2 rdma_imbalance warning"));
  EXPECT_THAT(kinds_on({full, full, always({1e7, kFull / 8})}), IsEmpty());  // storage
  EXPECT_THAT(kinds_on({full, full, full, always({0, 0})}), IsEmpty());      // never used
}

TEST(Fabric, APortThatHasStoppedLagsThoughItIsReadSeldom) {
  RdmaPorts ports;
  for (int number = 0; number < 8; ++number) {
    const bool is_dead = number == 7;
    RdmaPort& port = ports[{"mlx5_" + std::to_string(number)}] = {
        .state = "ACTIVE",
        .link_layer = "Ethernet",
        .line_rate = 50'000'000'000,
        .clock = 10 * kSecond,
        .sample_period = is_dead ? kSecond : 100 * kMillisecond};
    for (const std::string_view way : kDirections)
      port.bytes.named[std::string(way)] = {.total = 9'000'000'000'000,
                                            .rise = is_dead ? 0 : 80'000'000'000U};
  }
  const auto findings = fabric_findings(ports);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].subject + " " + findings[0].kind, "mlx5_7 rdma_imbalance");
}

TEST(Fabric, APortThatWasLastReadBeforeTheJobBeganDoesNotLag) {
  const PortScript begins = [](int ms) { return ms < 3300 ? PortRates{0, 0} : PortRates{}; };
  const PortScript unseen = [](int ms) { return ms < 3900 ? PortRates{0, 0} : PortRates{}; };
  Play play = with_ports({}, {begins, begins, begins, unseen});
  EXPECT_EQ(play.report().findings.size(), 1U);
  play.finish_frame = [add_ports = play.finish_frame](Frame& frame, int second) {
    add_ports(frame, second);
    frame.node.rdma.at({"mlx5_3"}).sample_period = kSecond;
  };
  EXPECT_THAT(play.report().findings, IsEmpty());
}

TEST(Fabric, PausesAreAShareOfTheTimeBetweenEthtoolsReadings) {
  RdmaPort port{.clock = kSecond, .ethtool_clock = 24 * kSecond};
  port.bytes.named["transmit"].rise = 1'000'000'000;
  port.events.named["rx_prio3_pause_duration"].rise = 240'000;
  EXPECT_THAT(troubles_of({"mlx5_0"}, port), IsEmpty());
  port.ethtool_clock = 2 * kSecond;
  EXPECT_THAT(troubles_of({"mlx5_0"}, port).at(0).evidence, HasSubstr("paused 12% of the time"));
}

// A busy port's ethtool is read at 0.1 s, 2.1 s and so on. It has steady CNPs and short pauses, and
// from `onset` it is paused for 30% of the time.
double drop_under_pauses_from(int onset) {
  SlowdownTracker tracker;
  RdmaPort window;
  for (int second = 0; second < 30; ++second) {
    std::vector<RdmaSample> samples;
    RdmaPorts tick{{{"mlx5_0"}, {.link_layer = "Ethernet", .clock = kSecond, .ethtool_clock = 0}}};
    RdmaPort& port = tick.begin()->second;
    for (int ms = second * 1000; ms < (second + 1) * 1000; ms += 100) {
      const std::uint64_t bytes = ms < onset ? 2'000'000'000 : 1'400'000'000;
      samples.push_back(
          {Play::at(ms), Play::at(ms + 100), {bytes, bytes}, {0, bytes / 10'000'000}});
      port.bytes.named["transmit"].rise += bytes;
    }
    if (second % 2 == 0) {
      port.ethtool_clock = 2 * kSecond;
      const int paused_ms = std::clamp(second * 1000 + 100 - onset, 0, 2000) * 3 / 10;
      port.events.named["rx_prio3_pause_duration"].rise =
          static_cast<std::uint64_t>(paused_ms + 1) * 1000;
    }
    tracker.add({{{"mlx5_0"}, samples}}, tick);
    if (second >= 20) fields::add(window, port);
  }
  return troubles_of({"mlx5_0"}, window).at(0).bandwidth_drop;
}

TEST(Fabric, AFallUnderPausesIsNotLearntBetweenEthtoolsReadings) {
  for (const int onset : {6200, 7000, 7500})
    EXPECT_NEAR(drop_under_pauses_from(onset), 0.3, 0.01) << onset;
}

TEST(Fabric, AnEthernetPortWhoseEthtoolWasNotReadAgainIsABlindSpot) {
  RdmaPort port{
      .state = "ACTIVE", .link_layer = "Ethernet", .clock = 10 * kSecond, .ethtool_clock = 0};
  port.events.named["packet_seq_err"];
  RdmaPorts ports{{{"mlx5_0"}, port}, {{"mlx5_1"}, port}, {{"mlx5_2"}, port}, {{"mlx5_3"}, port}};
  ports.at({"mlx5_1"}).ethtool_clock = 24 * kSecond;
  ports.at({"mlx5_2"}).link_layer = kInfiniBand;
  const auto spots = fabric_blind_spots(ports);
  ASSERT_EQ(spots.size(), 1U);
  EXPECT_THAT(spots[0].why,
              testing::AllOf(HasSubstr("pause storms"), testing::EndsWith("on mlx5_0, mlx5_3")));
}

Play reading_over(bool rdma, const std::vector<PortScript>& ports) {
  Play play = with_ports(starved_by(on_file(WaitKind::read, kRemote)), ports);
  play.finish_frame = [rdma, add_ports = play.finish_frame](Frame& frame, int second) {
    frame.mounts.at(kRemote).over_rdma = rdma;
    add_ports(frame, second);
  };
  return play;
}

TEST(Fabric, TakesTheBlameOnlyForAMountThatRunsOverIt) {
  const PortScript lossy = [](int ms) {
    return ms < 500 ? PortRates{} : PortRates{kFull / 3, kFull / 3, {{"roce_adp_retrans", 9000}}};
  };
  const JobReport job = reading_over(true, {lossy}).report().jobs.at(0);
  EXPECT_EQ(job.verdict.reason(), "rdma");
  EXPECT_EQ(job.verdict.causes[0].subject, "mlx5_0");
  EXPECT_EQ(job.verdict.confidence, Confidence::high);
  EXPECT_NEAR(job.hops.at(Hop::network), 2.4, 0.01);

  EXPECT_EQ(reading_over(true, {lossy, always({})}).report().jobs.at(0).verdict.confidence,
            Confidence::low);
  EXPECT_EQ(reading_over(false, {lossy}).report().jobs.at(0).verdict.reason(), "slow_filesystem");

  // Quiet counters and quiet TCP do not clear the network.
  const JobReport quiet = reading_over(true, {always({})}).report().jobs.at(0);
  EXPECT_EQ(quiet.verdict.reason(), "slow_filesystem");
  EXPECT_FALSE(quiet.hops.contains(Hop::network));
  EXPECT_THAT(quiet.verdict.ruled_out, testing::Not(testing::Contains("the network")));
}

TEST(Fabric, WaitsForCreditsAndTimeOutsTakeTheBlameOnlyWithAFall) {
  for (const std::string counter : {"port_xmit_wait", "retrans_timeout_events"}) {
    const double usual = counter == "port_xmit_wait" ? 4e7 : 20;
    const auto reason_if = [&](double rate) {
      const PortScript script = [=](int ms) {
        return ms < 1500 ? PortRates{.events = {{counter, usual}}}
                         : PortRates{rate, rate, {{counter, 8 * usual}}};
      };
      return reading_over(true, {script}).report().jobs.at(0).verdict.reason();
    };
    EXPECT_EQ(reason_if(kFull / 3), "rdma") << counter;
    EXPECT_EQ(reason_if(kFull), "slow_filesystem") << counter;
  }
}

}  // namespace
}  // namespace whystall
