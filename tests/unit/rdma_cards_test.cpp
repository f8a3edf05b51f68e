// From the counter files of InfiniBand, RoCE and EFA ports to findings and blind spots.
#include <gmock/gmock.h>

#include "cluster/rules/victims.h"
#include "stall/series/rdma_series.h"
#include "support/rdma_card.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A job's traffic: collectives of every length and speed, gaps, checkpoints and brief incasts, with
// the signs that each kind of port counts in health.
class HealthyJob {
 public:
  HealthyJob(CardKind kind, unsigned seed) : kind_(kind), engine_(seed) {}

  CardLoad operator()(int ms) {
    if (ms >= until_) begin_phase(ms);
    CardLoad load = load_;
    if (load.sending > 0 && between(0, 1) < 0.0005) {  // strays come in clusters
      load.events[kind_ == CardKind::efa ? "retrans_timeout_events" : "out_of_sequence"] =
          1000 * std::floor(between(1, kind_ == CardKind::efa ? 12 : 4));
    }
    return load;
  }

 private:
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_()) / 0x1p32;
  }

  void begin_phase(int ms) {
    const double draw = between(0, 1);
    if (load_.sending > 0) {
      load_ = {};
      until_ = ms + static_cast<int>(draw < 0.01 ? between(3000, 15'000) : between(1, 400));
      return;
    }
    const bool is_incast = draw < 0.03;
    const double sending = is_incast ? 0.3 : between(0.25, 0.8);
    const double pressure = is_incast ? 2 : between(0.05, 0.25);  // for each byte
    until_ = ms + static_cast<int>(is_incast ? between(20, 100) : between(5, 700));
    load_ = {.sending = sending};
    const double packets = sending * kCardLine / 4096;
    if (kind_ == CardKind::infiniband) {
      load_.waiting = sending * pressure;
    } else if (kind_ == CardKind::roce) {
      for (const char* name : {"rp_cnp_handled", "np_cnp_sent", "np_ecn_marked_roce_packets"})
        load_.events[name] = packets * pressure * 0.01;
    } else {
      load_.events = {{"retrans_pkts", packets * pressure * 0.01},
                      {"retrans_timeout_events", pressure * 20}};
    }
  }

  CardKind kind_;
  std::mt19937 engine_;
  CardLoad load_;
  int until_ = 0;
};

std::vector<std::string> texts_of(const std::vector<CardWatch::Found>& found) {
  std::vector<std::string> texts;
  texts.reserve(found.size());
  for (const auto& each : found)
    texts.push_back(fmt::format("at {} ms: {}", each.ms, each.finding.text));
  return texts;
}

std::vector<std::string> fabric_spots_in(const Report& report) {
  std::vector<std::string> spots;
  spots.reserve(report.blind_spots.size());
  for (const BlindSpot& spot : report.blind_spots) spots.push_back(spot.why);
  return spots;
}

class EachCard : public testing::TestWithParam<CardKind> {};
INSTANTIATE_TEST_SUITE_P(Cards, EachCard,
                         testing::Values(CardKind::infiniband, CardKind::roce, CardKind::efa));

TEST_P(EachCard, ABusyHealthyPortGivesNothingInTenMinutes) {
  // --gtest_shuffle with --gtest_repeat draws other jobs.
  const int seed = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1;
  CardFiles card(GetParam());
  CardWatch watch(card.tree());
  const CardScript job = HealthyJob(GetParam(), static_cast<unsigned>(seed));
  for (int seconds = 30; seconds <= 600; seconds += 30) {
    watch.run_until(seconds * 1000, card, job);
    // As a fabric's manager does. Else the counter would stick, and the test would show nothing.
    if (GetParam() == CardKind::infiniband) card.set("port_xmit_wait", 0);
  }
  EXPECT_THAT(texts_of(watch.found), IsEmpty()) << "seed " << seed;
  const Report report = watch.report();
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(fabric_spots_in(report), IsEmpty());
  EXPECT_GT(report.node.rdma.at({"card"}).traffic(), 0.4 * kCardLine * 600);
  EXPECT_LT(watch.looks.size(), 600U * 15);  // so it is seldom read every 20 ms
}

CardLoad troubled_load(CardKind kind) {
  if (kind == CardKind::infiniband) return {0.2, 0.7};
  return {0.2, 0, {{kind == CardKind::efa ? "retrans_timeout_events" : "roce_adp_retrans", 400}}};
}

TEST_P(EachCard, AFallWithItsSignsIsFoundWithinASecond) {
  for (unsigned seed = 1; seed <= 8; ++seed) {
    CardFiles card(GetParam());
    CardWatch watch(card.tree());
    const int onset = 5000 + static_cast<int>(seed) * 137;
    watch.run_until(onset, card, HealthyJob(GetParam(), seed));
    watch.run_until(onset + 1000, card, [](int) { return troubled_load(GetParam()); });
    ASSERT_EQ(watch.found.size(), 1U) << "seed " << seed;
    const auto& [ms, finding] = watch.found[0];
    EXPECT_GT(ms, onset);
    EXPECT_EQ(finding.kind, GetParam() == CardKind::infiniband ? "rdma_congestion" : "rdma_loss");
    EXPECT_EQ(watch.report().findings.at(0).severity, Severity::critical) << "seed " << seed;
  }
}

// A job whose steps each end in half a second of all-to-all, which is slower and has more signs.
CardLoad load_with_all_to_all(CardKind kind, int step_ms, int ms) {
  const bool is_in_it = ms > 1500 && ms % step_ms >= step_ms - 500;
  CardLoad load{.sending = is_in_it ? 0.5 : 0.8};
  const double pressure = is_in_it ? 0.4 : 0.05;
  if (kind == CardKind::infiniband) load.waiting = pressure;
  if (kind == CardKind::roce) load.events["rp_cnp_handled"] = pressure * 8e5;
  if (kind == CardKind::efa) load.events["retrans_timeout_events"] = pressure * 200;
  return load;
}

TEST_P(EachCard, WhatComesBackWithEachStepIsUsualAndAWorseFallIsStillFound) {
  for (const int step_ms : {2013, 5037, 10'071, 40'000}) {
    SCOPED_TRACE(step_ms);
    CardFiles card(GetParam());
    CardWatch watch(card.tree());
    const auto run = [&](int from, int to, const CardScript& script) {
      for (int ms = from; ms < to; ms += 5000) {
        card.set(GetParam() == CardKind::efa ? "rx_drops" : "port_xmit_wait", 0);
        watch.run_until(std::min(ms + 5000, to), card, script);
      }
    };
    const CardScript job = [&](int ms) { return load_with_all_to_all(GetParam(), step_ms, ms); };
    // By then the findings of the first two steps have left the agent's window.
    const int settled = 2 * step_ms + 12'000;
    const int onset = (settled + 60'000) / step_ms * step_ms + step_ms / 3;
    run(0, settled, job);
    watch.found.clear();
    watch.looks.clear();
    run(settled, onset, job);
    EXPECT_THAT(texts_of(watch.found), IsEmpty());
    EXPECT_LE(watch.looks.size(), (onset - settled) / 95);

    // It has the signs of the all-to-all, but less than half of its bandwidth.
    CardLoad worse = job(3 * step_ms - 1);
    worse.sending = 0.2;
    run(onset, onset + 1000, [&](int) { return worse; });
    EXPECT_THAT(texts_of(watch.found), ElementsAre(HasSubstr("bandwidth on card fell")));
  }
}

TEST(InfiniBand, AFamiliarFallIsFoundIfItHasMoreWaitsOrGoesOn) {
  for (const auto& [waiting, within_ms] : {std::pair(0.55, 1000), std::pair(0.4, 1600)}) {
    CardFiles card(CardKind::infiniband);
    CardWatch watch(card.tree());
    watch.run_until(32'000, card,
                    [](int ms) { return load_with_all_to_all(CardKind::infiniband, 5000, ms); });
    watch.found.clear();
    CardLoad load{0.45, waiting};
    watch.run_until(32'000 + within_ms, card, [&](int) { return load; });
    EXPECT_THAT(texts_of(watch.found), ElementsAre(HasSubstr("the fabric is congested")))
        << waiting;
  }
}

// What is reported when three seconds of one load are followed by three of another.
Report report_of_change(CardFiles& card, const CardLoad& before, const CardLoad& after) {
  CardWatch watch(card.tree());
  watch.run_until(6001, card, [&](int ms) { return ms < 3000 ? before : after; });
  return watch.report();
}
std::vector<Finding> after_change(CardKind kind, const CardLoad& before, const CardLoad& after) {
  CardFiles card(kind);
  return report_of_change(card, before, after).findings;
}

TEST(InfiniBand, CongestionTakesBothMoreWaitsAndLessBandwidth) {
  const auto findings = [](const CardLoad& before, const CardLoad& after) {
    return after_change(CardKind::infiniband, before, after);
  };
  EXPECT_THAT(findings({0.8, 0.1}, {0.32, 0.6}).at(0).text,
              testing::AllOf(HasSubstr("fell 60% while port_xmit_wait rose by"),
                             HasSubstr("PortXmitWait"), testing::Not(HasSubstr("PFC"))));
  EXPECT_THAT(findings({0.65, 0.3}, {0.35, 0.6}), testing::SizeIs(1));
  EXPECT_THAT(findings({0.8, 0.1}, {0, 1}).at(0).text, HasSubstr("fell 100%"));

  EXPECT_THAT(findings({0.8, 0.1}, {0.32, 0.04}), IsEmpty());  // the job sends less
  EXPECT_THAT(findings({0.8, 0.1}, {0.2, 0.1}), IsEmpty());    // and waits as long as ever
  EXPECT_THAT(findings({0.8, 0.1}, {}), IsEmpty());            // it ends
  EXPECT_THAT(findings({}, {0.4, 0.5}), IsEmpty());            // it begins
  EXPECT_THAT(findings({0.5, 0.05}, {0.5, 0.45}), IsEmpty());  // nothing is lost
  EXPECT_THAT(findings({0.8, 0}, {0.32, 0.001}), IsEmpty());   // too few to be the cause
}

TEST(InfiniBand, CongestionIsFoundInCollectivesThatComeInFits) {
  for (const CardLoad& slowed : {CardLoad{0.32, 0.6}, CardLoad{0, 1}}) {
    CardFiles card(CardKind::infiniband);
    CardWatch watch(card.tree());
    watch.run_until(5000, card, [&](int ms) {
      if (ms >= 4000) return ms % 1000 < 750 ? slowed : CardLoad();
      return ms % 1000 < 300 ? CardLoad{0.8, 0.1} : CardLoad();
    });
    EXPECT_THAT(texts_of(watch.found), ElementsAre(HasSubstr("the fabric is congested")));
  }
}

constexpr double kStuckWait = 0x1p32;

TEST(InfiniBand, CongestionThatFillsTheCounterIsStillFound) {
  CardFiles card(CardKind::infiniband);
  card.set("port_xmit_wait", kStuckWait - (3 * 0.1 + 0.35 * 0.6) * kCardLine / kBytesInTick);
  const Report report = report_of_change(card, {0.8, 0.1}, {0.32, 0.6});
  EXPECT_THAT(report.findings.at(0).text, HasSubstr("while port_xmit_wait rose by"));
  EXPECT_THAT(fabric_spots_in(report), ElementsAre(HasSubstr("congestion is not seen")));
}

TEST(InfiniBand, AStuckCounterIsABlindSpotOnlyWhereItHidesSomething) {
  const auto spots = [](CardKind kind, const std::string& counter, double sending) {
    CardFiles card(kind);
    card.set(counter, kStuckWait);
    const Report report = report_of_change(card, {sending}, {sending / 3});
    EXPECT_THAT(report.findings, IsEmpty());
    EXPECT_THAT(report.node.rdma.at({"card"}).saturated, ElementsAre(counter));
    return fabric_spots_in(report);
  };
  EXPECT_THAT(spots(CardKind::infiniband, "port_xmit_wait", 0.8),
              ElementsAre(HasSubstr("congestion is not seen")));
  EXPECT_THAT(spots(CardKind::infiniband, "symbol_error", 0),
              ElementsAre(HasSubstr("count no more: symbol_error on card")));
  EXPECT_THAT(spots(CardKind::infiniband, "port_xmit_wait", 0), IsEmpty());
  EXPECT_THAT(spots(CardKind::roce, "port_xmit_wait", 0.8), IsEmpty());
  EXPECT_THAT(spots(CardKind::infiniband, "VL15_dropped", 0.8), IsEmpty());
}

TEST(InfiniBand, AResetOfAStuckCounterIsNoSurgeAndGivesSightBack) {
  CardFiles card(CardKind::infiniband);
  CardWatch watch(card.tree());
  card.set("port_xmit_wait", kStuckWait);
  watch.run_until(5500, card, [](int) { return CardLoad{0.8, 0.1}; });
  card.set("port_xmit_wait", 0);
  watch.run_until(9000, card, [](int) { return CardLoad{0.5, 0.1}; });
  EXPECT_THAT(texts_of(watch.found), IsEmpty());
  watch.run_until(10'000, card, [](int) { return CardLoad{0.2, 0.7}; });
  EXPECT_THAT(texts_of(watch.found), ElementsAre(HasSubstr("the fabric is congested")));
  EXPECT_THAT(fabric_spots_in(watch.report()), ElementsAre(HasSubstr("congestion is not seen")));
}

TEST(Efa, RetransmitsAreNormalAndTimeOutsAreNot) {
  const auto findings = [](const CardLoad& after) {
    return after_change(CardKind::efa, {0.8, 0, {{"retrans_pkts", 2000}}}, after);
  };
  EXPECT_THAT(findings({0.3, 0, {{"retrans_pkts", 2e5}}}), IsEmpty());
  EXPECT_THAT(findings({0.8, 0, {{"retrans_timeout_events", 100}}}), IsEmpty());
  EXPECT_THAT(
      findings({0.32, 0, {{"retrans_timeout_events", 50}, {"retrans_pkts", 2e5}}}).at(0).text,
      testing::AllOf(HasSubstr("fell 60% while retrans_timeout_events rose by"),
                     HasSubstr("retrans_pkts by"), HasSubstr("placement group")));
  for (const char* counter : {"unresponsive_remote_events", "impaired_remote_conn_events"})
    EXPECT_EQ(findings({0.3, 0, {{counter, 50}}}).at(0).kind, "rdma_loss") << counter;

  // With no calm to compare with, it takes very many.
  const CardLoad lossy{0.3, 0, {{"retrans_timeout_events", 2000}}};
  EXPECT_EQ(after_change(CardKind::efa, lossy, lossy).at(0).kind, "rdma_loss");
}

TEST(Efa, ABlackoutIsLossThoughNoPacketIsCounted) {
  for (const char* counter : {"retrans_timeout_events", "unresponsive_remote_events"}) {
    const CardLoad blackout{0, 0, {{counter, 50}}};
    EXPECT_EQ(after_change(CardKind::efa, blackout, blackout).at(0).kind, "rdma_loss") << counter;
    const CardLoad strays{0, 0, {{counter, 1}}};
    EXPECT_THAT(after_change(CardKind::efa, strays, strays), IsEmpty()) << counter;
  }
}

TEST(RdmaDrivers, OneWhoseLossIsNotKnownIsABlindSpot) {
  const auto spots_without = [](CardKind kind, const std::vector<std::string>& files) {
    const CardFiles card(kind);
    for (const std::string& file : files) std::filesystem::remove_all(card.path(file));
    CardWatch watch(card.tree());
    watch.run_until(2001);
    return fabric_spots_in(watch.report());
  };
  // As the EFA driver of Linux 6.12 is, which has rx_drops.
  EXPECT_THAT(spots_without(CardKind::efa, {"hw_counters/retrans_timeout_events",
                                            "hw_counters/unresponsive_remote_events",
                                            "hw_counters/impaired_remote_conn_events"}),
              ElementsAre(HasSubstr("loss is not seen")));
  EXPECT_THAT(spots_without(CardKind::roce, {"hw_counters"}),
              ElementsAre(HasSubstr("loss is not seen")));
  // As mlx4 and hfi1 are.
  EXPECT_THAT(spots_without(CardKind::infiniband, {"hw_counters"}), IsEmpty());
}

TEST(RdmaDrivers, ALinkThatComesUpIsTriedAgain) {
  CardFiles card(CardKind::infiniband);
  card.write("state", "1: DOWN");
  card.write("counters/symbol_error", "N/A (no PMA)");
  PortReader reader(card.tree(), {"card"}, 0);
  Nanos now = 0;
  const auto after_a_minute = [&] {
    for (const Nanos end = now + 60 * kSecond; now < end; now += reader.period())
      reader.read(reader.plan(now), now);
    return reader.totals();
  };
  EXPECT_EQ(after_a_minute().files_given_up, 1U);
  card.write("counters/symbol_error", "3");
  EXPECT_FALSE(after_a_minute().events.has("symbol_error"));
  card.write("state", "4: ACTIVE");
  const RdmaPort port = after_a_minute();
  EXPECT_TRUE(port.events.has("symbol_error") && !port.files_given_up);
}

TEST(RdmaDrivers, AStateThatWasGivenUpIsTriedEveryFiveMinutes) {
  const CardFiles card(CardKind::infiniband);
  card.write("state", "");
  card.write("counters/symbol_error", "N/A (no PMA)");
  PortReader reader(card.tree(), {"card"}, 0);
  Nanos now = 0;
  const auto after = [&](int seconds) {
    for (const Nanos end = now + seconds * kSecond; now < end; now += 20 * kSecond)
      reader.read(reader.plan(now), now);
    return reader.totals();
  };
  EXPECT_EQ(after(40 * 300 + 100).files_given_up, 2U);
  card.write("state", "4: ACTIVE");
  card.write("counters/symbol_error", "3");
  EXPECT_EQ(after(200).state, "");
  const RdmaPort port = after(100);
  EXPECT_EQ(port.state, "ACTIVE");
  EXPECT_TRUE(port.events.has("symbol_error") && !port.files_given_up && !reader.is_refused());
}

TEST(RdmaPace, FollowsWhatThePortDoes) {
  CardFiles card(CardKind::infiniband);
  CardWatch watch(card.tree());
  const auto looks_in_last_second = [&](int seconds, const CardLoad& load) {
    card.set("port_xmit_wait", 0);
    watch.run_until(seconds * 1000, card, [&](int) { return load; });
    return std::ranges::count_if(watch.looks, [&](int ms) { return ms >= (seconds - 1) * 1000; });
  };
  EXPECT_EQ(looks_in_last_second(3, {1e-7, 1e-7}), 1);
  EXPECT_EQ(looks_in_last_second(8, {0.8, 0.01}), 10);
  EXPECT_EQ(looks_in_last_second(10, {0.3, 0.1}), 50);
  EXPECT_EQ(looks_in_last_second(12, {0.8, 0.01}), 10);
  EXPECT_EQ(looks_in_last_second(80, {0.3, 0.1}), 10);  // it has become usual
  EXPECT_EQ(looks_in_last_second(92, {}), 1);
}

TEST(CommandBudget, NoWindowHasMoreThanItsAllowanceAndNoneWaitsForNothing) {
  RandomText random;
  CommandLedger ledger(100, kSecond);
  std::vector<std::pair<Nanos, int>> granted;
  const auto issued_after = [&](Nanos time) {
    int sum = 0;
    for (const auto& [at, commands] : granted) sum += at > time ? commands : 0;
    return sum;
  };
  for (Nanos now = 0; now < 200 * kSecond; now += static_cast<Nanos>(random.below(600'000'000))) {
    const int commands = 1 + static_cast<int>(random.below(45));
    const Nanos earliest = std::max(now, granted.empty() ? 0 : granted.back().first);
    const Nanos at = ledger.book(commands, now);
    granted.emplace_back(at, commands);
    ASSERT_GE(at, earliest);
    ASSERT_LE(issued_after(at - kSecond), 100);
    ASSERT_TRUE(at == earliest || issued_after(at - kSecond - 1) > 100);
  }
}

TEST(CommandBudget, ReadersThatRunLateStillKeepToIt) {
  constexpr auto kIdle = CommandBudget::Share::idle;
  RandomText random;
  const CommandBudget budget;
  std::multimap<Nanos, bool> due;  // and whether that reader has booked
  for (int device = 0; device < 32; ++device) due.emplace(0, false);
  std::vector<Nanos> issued;  // five commands each
  for (Nanos now = 0; now < 200 * kSecond;) {
    const auto [time, has_booked] = *due.begin();
    due.erase(due.begin());
    if (time > now) now = time + (random.below(3) == 0 ? 300 * kMillisecond : 0);
    const Nanos turn = has_booked ? budget.admit(kIdle, 5, now) : budget.book(kIdle, 5, now);
    const bool reads = has_booked && turn == now;
    if (reads) issued.push_back(now);
    due.emplace(reads ? now + kSecond : turn, !reads);
  }
  for (std::size_t i = 20; i < issued.size(); ++i) ASSERT_GE(issued[i] - issued[i - 20], kSecond);
  EXPECT_GT(issued.size(), 32U * 200 / 3) << "each is read at least every 3 s";
}

TEST(RdmaMetrics, FollowCountersThatRiseAndComeAndGo) {
  RandomText random;
  SeriesStore store;
  Period tick;
  for (int round = 0; round < 500; ++round) {
    const RdmaPortKey key{random.below(2) == 0 ? "a" : "b", random.below(2) == 0 ? 1U : 2U};
    auto& named = tick.node.rdma[key].events.named;
    const std::string name(1 + random.below(3), 'x');
    named[name].total += random.below(3);
    if (random.below(4) == 0) named.erase(name);
    kRdmaSeries.fill(tick, 0, store);

    std::map<Labels, double> shown;
    for (const auto& [labels, series] : store.of(kRdmaSeries.events)) shown[labels] = series.value;
    std::map<Labels, double> expected;
    for (const auto& [each, port] : tick.node.rdma) {
      for (const auto& [counter, count] : port.events.named)
        expected[{each.device, std::to_string(each.port), counter}] =
            static_cast<double>(count.total);
    }
    ASSERT_EQ(shown, expected);
  }
}

TEST(ClusterNics, WaitsForCreditsAreQuotedOnlyForCongestion) {
  NicFacts nic{.findings = {{"rdma_link", {}}},
               .events = {{"port_xmit_wait", 1e9}, {"symbol_error", 30}}};
  EXPECT_EQ(nic_phrase("n1", "ib0", nic), "on ib0 of n1, symbol_error rose by 30");
  nic.findings["rdma_congestion"];
  EXPECT_THAT(nic_phrase("n1", "ib0", nic), HasSubstr("port_xmit_wait rose by 1000000000"));
}

}  // namespace
}  // namespace whystall
