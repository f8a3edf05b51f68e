// The same wait on a socket or a mount gets a different hop from different evidence.
#include <gmock/gmock.h>

#include "stall/verdict/services.h"
#include "support/play.h"

namespace whystall {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

constexpr PeerId kStore = 7;
constexpr Nanos kLan = 50'000;
constexpr Nanos kMs = kMillisecond;

// A second of one connection: 40 requests, each with these waits.
struct Traffic {
  std::map<Awaited, Nanos> each{{Awaited::first_byte, 25 * kMs}};
  std::vector<Nanos> probes;
  Nanos jitter = 0;
  Nanos ack = 0;
  Nanos lowest = kLan;
  Nanos held = 0;
  std::uint64_t gaps = 0;
  Tid owner = kWorker;
  PeerId id = kStore;
  std::uint16_t port = 443;
  std::string address = "10.0.2.2";
  std::uint32_t client = 1;

  void operator()(NodeCounters& node, std::uint64_t seconds) const {
    const std::uint64_t requests = 40 * seconds;
    const auto times = static_cast<Nanos>(requests);
    PeerCounters& peer = node.remote.peers[id] = {.endpoint = {address, port},
                                                  .bytes_received = requests << 16,
                                                  .gaps = gaps * seconds,
                                                  .pauses = requests,
                                                  .lulls = requests,
                                                  .held_sending = {held * times, requests},
                                                  .lowest_rtt = lowest};
    peer.client = client;
    for (const auto& [kind, time] : each) {
      peer.waited.at(static_cast<std::size_t>(kind)) = time * times;
      node.remote.flows[{owner, id}] += time * times;
    }
    peer.first_byte.observe(each.at(Awaited::first_byte), requests);
    if (ack > 0) peer.round_trip.observe(ack, requests);
    for (const Nanos answer : probes) {
      node.remote.probes[id].sent += 4 * seconds;
      node.remote.probes[id].answers.observe(answer, 4 * seconds);
      node.remote.probes[id].jitter.observe(jitter, 4 * seconds);
    }
  }
};

Play fetching(const Traffic& traffic, Wait wait = asleep(WaitKind::socket)) {
  Play play = starved_by(wait);
  play.node = traffic;
  return play;
}

JobReport job_of(const Play& play) { return play.report().jobs.at(0); }
std::string_view reason_for(const Traffic& traffic) {
  return job_of(fetching(traffic)).verdict.reason().value_or("");
}

std::map<PeerId, Endpoint> probes_wanted(const Play& play, double threshold = 0.1) {
  Diagnosis diagnosis({.threshold = threshold});
  for (int second = 0; second <= 2; ++second) diagnosis.add(play.frame(second));
  return diagnosis.needs().peers_to_probe;
}

TEST(Network, TheSameTimeToFirstByteHasFourReasons) {
  EXPECT_EQ(reason_for({.probes = {kLan}}), "slow_server");
  EXPECT_EQ(reason_for({.probes = {24 * kMs}, .lowest = 24 * kMs}), "distance");
  EXPECT_EQ(reason_for({.probes = {14 * kMs, 34 * kMs}}), "queueing");
  EXPECT_EQ(reason_for({.probes = {24 * kMs}, .held = 24 * kMs}), "host_network");
}

TEST(Network, AQueueThatStaysFullIsNotANewRoute) {
  EXPECT_EQ(reason_for({.probes = {24 * kMs}, .jitter = kMs / 3}), "distance");
  EXPECT_EQ(reason_for({.probes = {24 * kMs}, .jitter = 2 * kMs}), "queueing");
  EXPECT_EQ(reason_for({.probes = {24 * kMs}, .jitter = 3 * kMs / 4}), "queueing");
}

TEST(Network, AServerAndALongPathShareTheWait) {
  const JobReport job = job_of(fetching({.probes = {5 * kMs}, .lowest = 5 * kMs}));
  EXPECT_NEAR(job.hops.at(Hop::network), 0.48, 1e-3);
  EXPECT_NEAR(job.hops.at(Hop::endpoint), 1.92, 1e-3);
  EXPECT_EQ(job.verdict.causes[0].subject, "10.0.2.2:443");
  EXPECT_THAT(job.verdict.ruled_out, Not(Contains("the network")));
}

TEST(Network, AnAckThatMayHaveBeenHeldBackIsNoRoundTrip) {
  const Traffic held_back{.each = {{Awaited::first_byte, 45 * kMs}}, .ack = 41 * kMs};
  EXPECT_EQ(reason_for(held_back), "slow_server");
  EXPECT_THAT(probes_wanted(fetching(held_back)), Contains(Key(kStore)));
}

TEST(Network, ProbesAreOnlyForAStallThatTheTrafficLeavesOpen) {
  EXPECT_THAT(probes_wanted(fetching({})), Contains(Key(kStore)));
  EXPECT_THAT(probes_wanted(fetching({}), 0.7), IsEmpty());
  EXPECT_THAT(probes_wanted(fetching({.ack = kLan})), IsEmpty());
  EXPECT_THAT(probes_wanted(fetching({}, on_file(WaitKind::read, kLocal))), IsEmpty());
}

TEST(Network, AGuessHasLowConfidenceAndRulesOutNoHop) {
  const Verdict guessed = job_of(fetching({})).verdict;
  EXPECT_EQ(guessed.confidence, Confidence::low);
  EXPECT_THAT(guessed.causes[0].evidence, Contains(HasSubstr("is a guess")));
  EXPECT_THAT(guessed.ruled_out, Not(Contains("the network")));

  const Verdict probed = job_of(fetching({.probes = {kLan}})).verdict;
  EXPECT_EQ(probed.confidence, Confidence::high);
  EXPECT_THAT(probed.ruled_out, Contains("the network"));
}

TEST(Network, ASilenceInMidReplyIsLossOnlyBesideOtherLosses) {
  Traffic traffic{.each = {{Awaited::first_byte, kMs}, {Awaited::timeout, 24 * kMs}},
                  .probes = {kLan}};
  EXPECT_EQ(reason_for(traffic), "slow_server");
  traffic.gaps = 50;
  EXPECT_EQ(reason_for(traffic), "loss");
}

TEST(Network, ALullLongerThanThePathCanMakeIsTheServers) {
  Traffic traffic{.each = {{Awaited::first_byte, 3 * kMs}, {Awaited::lull, 22 * kMs}},
                  .probes = {3 * kMs},
                  .lowest = 3 * kMs};
  EXPECT_EQ(reason_for(traffic), "slow_server");
  traffic.probes = {traffic.lowest = 20 * kMs};
  EXPECT_EQ(reason_for(traffic), "distance");
}

TEST(Network, ASlowStreamIsAFullLinkOnlyIfSomethingQueues) {
  Traffic traffic{.each = {{Awaited::first_byte, kMs}, {Awaited::stream, 24 * kMs}}};
  EXPECT_THAT(probes_wanted(fetching(traffic)), Contains(Key(kStore)));
  traffic.probes = {kLan};
  EXPECT_EQ(reason_for(traffic), "slow_server");
  traffic.probes = {kMs};
  EXPECT_EQ(reason_for(traffic), "queueing");
}

TEST(Network, LossesAreProbedSinceAFullQueueDropsPacketsToo) {
  Traffic traffic{
      .each = {{Awaited::first_byte, kMs}, {Awaited::stream, 16 * kMs}, {Awaited::gap, 8 * kMs}},
      .gaps = 3};
  EXPECT_THAT(probes_wanted(fetching(traffic)), Contains(Key(kStore)));
  EXPECT_NE(job_of(fetching(traffic)).verdict.confidence, Confidence::high);
  traffic.probes = {kLan};
  EXPECT_EQ(reason_for(traffic), "loss");
  traffic.probes = {30 * kMs, 50 * kMs};
  EXPECT_EQ(reason_for(traffic), "queueing");
}

TEST(Network, OneHungRequestIsNotExplainedByTheHealthyOnes) {
  Play play = starved_trainer();
  play.wait(kWorker, 0, 4000, asleep(WaitKind::socket));
  play.node = [](NodeCounters& node, std::uint64_t seconds) {
    Traffic{.ack = 24 * kMs, .lowest = 24 * kMs}(node, seconds);
    node.remote.peers[kStore].silence = {30 * kSecond};
  };
  EXPECT_EQ(job_of(play).verdict.reason(), "slow_server");
}

TEST(Network, LossInAFullQueueIsQueueing) {
  Traffic traffic{.each = {{Awaited::first_byte, 5 * kMs}, {Awaited::gap, 20 * kMs}},
                  .probes = {kLan},
                  .gaps = 20};
  EXPECT_EQ(reason_for(traffic), "loss");
  traffic.probes = {5 * kMs};
  EXPECT_EQ(reason_for(traffic), "queueing");
}

TEST(Network, LossBesideTheNodesOwnDropsPointsAtThemFirst) {
  for (const std::string reason : {"cpu_backlog", "tcp_old_data"}) {
    Play play = fetching({});
    play.node = [&](NodeCounters& node, std::uint64_t seconds) {
      Traffic{.each = {{Awaited::first_byte, kMs}, {Awaited::gap, 24 * kMs}}, .gaps = 20}(node,
                                                                                          seconds);
      node.packets.drops[{kHostNetns, "eth0", reason}] = 25 * seconds;
    };
    EXPECT_THAT(job_of(play).verdict.causes.at(0).advice.at(0),
                HasSubstr(reason == "cpu_backlog" ? "own drops" : "cables"));
  }
}

TEST(Network, AnEventLoopWaitsForItsPeersOnlyWhileTheyOweIt) {
  const Wait in_epoll = asleep(WaitKind::unanswered, kEventsSite);
  EXPECT_NEAR(job_of(fetching({.ack = kLan}, in_epoll)).hops.at(Hop::endpoint), 2.4, 0.01);
  const Traffic light{.each = {{Awaited::first_byte, 5 * kMs}}, .ack = kLan};
  EXPECT_NEAR(job_of(fetching(light, in_epoll)).unattributed_seconds, 1.92, 0.01);
  EXPECT_EQ(job_of(fetching({}, asleep(WaitKind::unanswered))).verdict.cause(), "unknown");
}

TEST(Network, AConnectionThatIsNeverAnsweredTakesNoBlameFromABusyOne) {
  Play play = fetching({});
  play.node = [](NodeCounters& node, std::uint64_t seconds) {
    Traffic{.ack = kLan}(node, seconds);
    node.remote.peers[9] = {.endpoint = {"10.0.9.9", 514}, .silence = {60 * kSecond}};
    node.remote.flows[{kWorker, 9}] = static_cast<Nanos>(seconds) * kSecond;
  };
  EXPECT_EQ(job_of(play).verdict.causes.size(), 1U);
  EXPECT_EQ(job_of(play).verdict.reason(), "slow_server");
}

TEST(Network, AHelpersSleepThatNothingExplainsIsUnknown) {
  Play play = starved_trainer();
  play.thread(kWorker + 1, kWorker, "helper");
  Play::each_step(4, [&](int t) {
    play.wait(kWorker, t, t + 100, ended_by(kWorker + 1));
    play.alternate(kWorker + 1, t, 2, asleep(WaitKind::unanswered, kEventsSite));
  });
  EXPECT_EQ(job_of(play).verdict.cause(), "unknown");
  play.node = Traffic{.ack = kLan, .owner = kWorker + 1};
  EXPECT_EQ(job_of(play).verdict.reason(), "slow_server");
}

TEST(Network, ARankThatWaitsAtItsRendezvousIsNotStalled) {
  Play play;
  play.process(kTrainer, 1, "python").environment["MASTER_PORT"] = "29500";
  Play::each_step(4, [&](int t) { play.alternate(kTrainer, t, 40, asleep(WaitKind::socket)); });
  play.node = Traffic{.owner = kTrainer};
  EXPECT_NEAR(job_of(play).whole.stall_ratio, 0.6, 1e-6);
  play.node = Traffic{.owner = kTrainer, .port = 29500};
  EXPECT_EQ(job_of(play).whole.stall_ratio, 0);
}

bool has_evidence(const Verdict& verdict, const std::string& words) {
  return testing::Value(verdict.causes.at(0).evidence, Contains(HasSubstr(words)));
}

// The worker's one request has had no answer for three seconds.
Verdict verdict_on_silence(Awaited awaited, bool answers_probes) {
  Play play = starved_trainer();
  play.wait(kWorker, 0, 4000, asleep(WaitKind::socket));
  play.node = [=](NodeCounters& node, std::uint64_t seconds) {
    PeerCounters& peer = node.remote.peers[kStore] = {.endpoint = {"10.0.2.2", 443}};
    peer.silence = {3 * kSecond};
    peer.unfinished.emplace().at(static_cast<std::size_t>(awaited)) = 3 * kSecond;
    node.remote.flows[{kWorker, kStore}] = static_cast<Nanos>(seconds) * kSecond;
    node.remote.probes[kStore].sent = 8 * seconds;
    if (answers_probes) node.remote.probes[kStore].answers.observe(kLan, 6 * seconds);
  };
  return job_of(play).verdict;
}

TEST(Network, ASilenceAfterALossIsLossUnlessThePathIsCut) {
  EXPECT_EQ(verdict_on_silence(Awaited::gap, true).reason(), "loss");
  EXPECT_EQ(verdict_on_silence(Awaited::gap, false).reason(), "unresponsive");
  EXPECT_EQ(verdict_on_silence(Awaited::first_byte, true).reason(), "unresponsive");
}

// Of 40 requests a second, two wait 400 ms for their first byte and the rest 1 ms.
TEST(Network, LateRepliesAreLossOnlyAsOftenAsTheRateOfLossMakesThem) {
  for (const auto& [gaps, reason] : {std::pair(2U, "slow_server"), std::pair(200U, "loss")}) {
    Play play = fetching({});
    play.node = [gaps = gaps](NodeCounters& node, std::uint64_t seconds) {
      Traffic{.each = {{Awaited::first_byte, 21 * kMs}}, .probes = {kLan}, .gaps = gaps}(node,
                                                                                         seconds);
      Histogram& replies = node.remote.peers[kStore].first_byte = {};
      replies.observe(kMs, 38 * seconds);
      replies.observe(400 * kMs, 2 * seconds);
    };
    EXPECT_EQ(job_of(play).verdict.reason(), reason);
  }
}

TEST(Network, ATimeOutBehindALongQueueIsTheQueues) {
  EXPECT_EQ(reason_for({.each = {{Awaited::first_byte, kMs}, {Awaited::timeout, 24 * kMs}},
                        .probes = {30 * kMs, 50 * kMs}}),
            "queueing");
}

TEST(Network, WhatCannotBeSeenLowersTheConfidenceAndIsSaid) {
  const auto verdict_with = [](const Traffic& traffic, auto change) {
    Play play = fetching({});
    play.node = [&](NodeCounters& node, std::uint64_t seconds) {
      traffic(node, seconds);
      change(node, seconds);
    };
    return job_of(play).verdict;
  };
  const auto expect_doubt = [](const Verdict& verdict, const std::string& words) {
    EXPECT_EQ(verdict.confidence, Confidence::medium) << words;
    EXPECT_TRUE(has_evidence(verdict, words)) << words;
  };
  const Traffic far{.probes = {24 * kMs}, .lowest = 24 * kMs};
  const Traffic full{.probes = {14 * kMs, 34 * kMs}};
  EXPECT_EQ(job_of(fetching(far)).verdict.confidence, Confidence::high);
  EXPECT_EQ(job_of(fetching(full)).verdict.confidence, Confidence::high);

  expect_doubt(job_of(fetching({.probes = {24 * kMs}})).verdict, "a queue stays full");
  expect_doubt(verdict_with(far,
                            [](NodeCounters& node, std::uint64_t seconds) {
                              node.remote.peers[kStore].overlapping = 20 * seconds;
                            }),
               "requests overlap");
  expect_doubt(
      verdict_with(full,
                   [](NodeCounters& node, std::uint64_t seconds) {
                     node.remote.peers[kStore].endpoint.netns = 4'026'532'000;
                     InterfaceCounters& veth = node.packets.interfaces[{kHostNetns, 5}] = {"veth5"};
                     veth.stages[kQdiscStage].observe(20 * kMs, 100 * seconds);
                   }),
      "on veth5");
}

std::vector<std::string> services_among(const std::vector<Traffic>& peers) {
  NodeCounters node;
  PeerId id = 0;
  for (Traffic traffic : peers) {
    traffic.id = ++id;
    traffic(node, 1);
  }
  const Services services(node.remote);
  std::set<std::string> names;
  for (const auto& entry : node.remote.peers)
    names.insert(services.of(entry.first)->counters.endpoint.name());
  return {names.begin(), names.end()};
}

std::vector<Traffic> at_addresses(const std::string& start, int first, int count,
                                  Traffic traffic = {}, std::vector<Traffic> others = {}) {
  for (int number = first; number < first + count; ++number) {
    traffic.address = start + std::to_string(number);
    others.push_back(traffic);
  }
  return others;
}

TEST(Services, AddressesThatBehaveAlikeAreOne) {
  EXPECT_THAT(services_among(at_addresses("10.1.0.", 1, 60)), ElementsAre("10.1.0.0/26:443"));
  EXPECT_THAT(services_among(at_addresses("fd00::", 1, 9)), ElementsAre("[fd00::/124]:443"));
  std::vector<Traffic> cloud;
  for (const char* site : {"3.5.0.", "16.182.0.", "52.216.0.", "54.231.0."})
    cloud = at_addresses(site, 1, 2, {}, cloud);
  EXPECT_THAT(services_among(cloud), ElementsAre("*:443"));
}

TEST(Services, ThoseThatDifferInPortSiteJobOrSpeedAreNot) {
  const auto beside_a_store = [](const std::string& start, const Traffic& traffic) {
    return services_among(at_addresses(start, 8, 8, traffic, at_addresses("10.1.0.", 0, 8)));
  };
  const std::string store = "10.1.0.0/29:443";
  EXPECT_THAT(beside_a_store("10.1.0.", {}), ElementsAre("10.1.0.0/28:443"));
  EXPECT_THAT(beside_a_store("10.1.0.", {.port = 80}), ElementsAre(store, "10.1.0.8/29:80"));
  EXPECT_THAT(beside_a_store("10.2.0.", {}), ElementsAre(store, "10.2.0.8/29:443"));
  EXPECT_THAT(beside_a_store("10.1.0.", {.client = 2}), ElementsAre(store, "10.1.0.8/29:443"));
  EXPECT_THAT(beside_a_store("10.1.0.", {.each = {{Awaited::first_byte, kMs}}}),
              ElementsAre(store, "10.1.0.8/29:443"));
}

TEST(Services, TheSumOfThoseThatFoundNoRoomIsNeverBlamed) {
  const Verdict verdict = job_of(fetching({.ack = kLan, .port = 0, .address = ""})).verdict;
  EXPECT_EQ(verdict.cause(), "unknown");
  EXPECT_TRUE(has_evidence(verdict, "more servers than can be told apart"));
}

// Ten calls share the connection, so each takes far longer than the time between two replies.
Play on_nfs(WaitKind kind, const std::string& operation, const Traffic& traffic,
            Nanos each_call = 250 * kMs) {
  Play play = starved_by(on_file(kind, kRemote));
  play.node = [=](NodeCounters& node, std::uint64_t seconds) {
    traffic(node, seconds);
    RpcCounters& calls = node.remote.rpc[{kRemote, kStore, operation}];
    calls.round_trip.observe(each_call, 40 * seconds);
    calls.total = calls.round_trip;
    node.file_waits[{kRemote, kind}].observe(100 * kMs, 10 * seconds);
  };
  return play;
}

TEST(Nfs, ACallsOwnTimeIsWhatTheRoundTripIsSetAgainst) {
  const JobReport job =
      job_of(on_nfs(WaitKind::read, "READ", {.probes = {25 * kMs}, .lowest = 25 * kMs}));
  EXPECT_EQ(job.verdict.reason(), "slow_server");
  EXPECT_NEAR(job.hops.at(Hop::network), 0.24, 1e-3);
}

TEST(Nfs, WaitsThatNoCallsCoverAreNotTheServers) {
  EXPECT_EQ(job_of(on_nfs(WaitKind::read, "READ", {.ack = kLan}, kMs)).verdict.reason(),
            "slow_filesystem");
}

TEST(Nfs, MetadataKeepsItsNameAtEitherHopUnlessThePathIsAtFault) {
  const JobReport far =
      job_of(on_nfs(WaitKind::metadata, "GETATTR", {.probes = {200 * kMs}, .lowest = 200 * kMs}));
  EXPECT_EQ(far.verdict.reason(), "slow_metadata");
  EXPECT_EQ(far.verdict.causes[0].subject, "/lustre");
  EXPECT_NEAR(far.hops.at(Hop::network), 1.92, 1e-3);
  const Play congested = on_nfs(WaitKind::metadata, "GETATTR", {.probes = {100 * kMs, 300 * kMs}});
  EXPECT_EQ(job_of(congested).verdict.reason(), "queueing");
}

TEST(Fuse, OnlyTheDaemonsWaitsForItsPeersArePassedOn) {
  constexpr Pid kDaemon = 900;
  Play play = starved_by(on_file(WaitKind::read, kFuse));
  play.node = [](NodeCounters& node, std::uint64_t seconds) {
    Traffic{.each = {{Awaited::first_byte, 5 * kMs}}, .ack = 1, .owner = kDaemon}(node, seconds);
    node.remote.fuse_daemons[kFuse] = kDaemon;
    node.file_waits[{kFuse, WaitKind::read}].observe(25 * kMs, 40 * seconds);
  };
  const Verdict verdict = job_of(play).verdict;
  EXPECT_EQ(verdict.reason(), "slow_filesystem");
  EXPECT_NEAR(verdict.causes[0].share, 0.8, 1e-3);
}

TEST(Fuse, ADaemonThatWaitsFarMoreThanTheJobMayHideItsOwnSlowness) {
  constexpr Pid kDaemon = 900;
  for (const Nanos each : {25 * kMs, 100 * kMs}) {
    Play play = starved_by(on_file(WaitKind::read, kFuse));
    play.node = [=](NodeCounters& node, std::uint64_t seconds) {
      Traffic{.each = {{Awaited::first_byte, each}}, .ack = 1, .owner = kDaemon}(node, seconds);
      node.remote.fuse_daemons[kFuse] = kDaemon;
      node.file_waits[{kFuse, WaitKind::read}].observe(25 * kMs, 40 * seconds);
    };
    const Verdict verdict = job_of(play).verdict;
    EXPECT_EQ(verdict.confidence, each > 25 * kMs ? Confidence::medium : Confidence::high);
    EXPECT_EQ(has_evidence(verdict, "readahead"), each > 25 * kMs);
  }
}

}  // namespace
}  // namespace whystall
