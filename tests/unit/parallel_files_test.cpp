// Reading the clients of Lustre and GPFS.
#include <gmock/gmock.h>

#include <fmt/format.h>

#include "base/text.h"
#include "host/gpfs.h"
#include "host/lustre.h"
#include "host/mounts.h"
#include "host/run_program.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using testing::HasSubstr;

struct OstFiles {
  std::string state = "FULL";
  std::string flags = "replayable, pingable";
  int generation = 1;
  int idle = 0;
  int in_flight = 0;
  std::uint64_t reads = 100;  // of 2 ms and 1 MiB each, all sent with eight in flight

  std::string import(std::string_view nid = "10.0.0.2@o2ib") const {
    return fmt::format(
        "import:\n    name: scratch-OST0003-osc-ffff88\n    state: {0}\n    import_flags: [ {1} ]\n"
        "    connection:\n       failover_nids: [ {2}, 10.0.0.3@o2ib ]\n"
        "       current_connection: {2}\n       generation: {3}\n       idle: {4} sec\n"
        "    rpcs:\n       inflight: {5}\n       timeouts: 7\n       avg_waittime: 9 usec\n",
        state, flags, nid, generation, idle, in_flight);
  }

  std::string stats() const {
    return fmt::format(
        "snapshot_time             1700000000.123456789 secs.nsecs\n"
        "req_waittime              {} samples [usec] 40 9000 {} 99\n"
        "read_bytes                {} samples [bytes] 4096 1048576 {} 99\n"
        "ost_read                  {} samples [usecs] 40 9000 {} 99\n"
        "obd_ping                  5 samples [usec] 40 200 500 99\n",
        reads + 5, 2000 * reads + 500, reads, reads << 20, reads, 2000 * reads);
  }

  std::string rpc_stats() const {
    return fmt::format(
        "modify_RPCs_in_flight:  0\n\n\t\t\tmodify\nrpcs in flight        rpcs   % cum %\n"
        "8:\t\t       900 100 100\n\npending write pages:  0\npending read pages:   256\n\n"
        "pages per rpc         rpcs   % cum % |       rpcs   % cum %\n"
        "256:\t\t{0:10} 100 100   |          0   0   0\n\n\t\t\tread\t\t\twrite\n"
        "rpcs in flight        rpcs   % cum % |       rpcs   % cum %\n"
        "1:\t\t         3   0   0   |          1   0   0\n"
        "8:\t\t{0:10} 100 100   |          0   0   0\n\n"
        "offset                rpcs   % cum % |       rpcs   % cum %\n"
        "16:\t\t{0:10} 100 100   |          0   0   0\n",
        reads);
  }
};

class LustreFiles : public testing::TestWithParam<std::string> {
 protected:
  void write(const OstFiles& files, const std::string& name = "scratch-OST0003-osc-ffff88") {
    tree.write("sys/fs/lustre/osc/" + name + "/max_rpcs_in_flight", "8\n");
    tree.write("sys/kernel/debug/lustre/osc/" + name + "/stats", files.stats());
    tree.write(GetParam() + name + "/import", files.import());
    tree.write(GetParam() + name + "/rpc_stats", files.rpc_stats());
  }

  LustreClient read() {
    ++second;
    return reader.read(second * kSecond, (1'700'000'000 + second) * kSecond);
  }

  // What a second of that state gives, after it has been seen once.
  LustreClient after(const OstFiles& files) {
    write(files);
    read();
    return read();
  }

  ScratchTree tree;
  LustreReader reader{{.proc = tree.path("proc"), .sys = tree.path("sys")}, "scratch"};
  Nanos second = 0;
};

INSTANTIATE_TEST_SUITE_P(BothLayouts, LustreFiles,
                         testing::Values("proc/fs/lustre/osc/", "sys/kernel/debug/lustre/osc/"));

TEST_P(LustreFiles, GiveTheChangeOfTheFilesystemsOwnTargets) {
  write({});
  write({}, "scratch2-OST0003-osc-ffff99");
  tree.write("sys/kernel/debug/lnet/nis", "nid status\n0@lo up\n10.0.0.9@tcp up\n0.9.1.2@efa up\n");
  EXPECT_TRUE(read().targets.empty());
  write({.reads = 150});
  write({.reads = 900}, "scratch2-OST0003-osc-ffff99");
  const LustreClient client = read();
  EXPECT_TRUE(reader.complete());
  EXPECT_EQ(client.network, LustreNetwork::efa);
  EXPECT_EQ(client.covered, kSecond);
  ASSERT_EQ(client.targets.size(), 1);
  const LustreTarget& target = client.targets.at("scratch-OST0003");
  EXPECT_EQ(target.server, "10.0.0.2@o2ib");
  EXPECT_EQ(target.reads.calls.count, 50);
  EXPECT_EQ(target.reads.calls.time, 100 * kMillisecond);
  EXPECT_EQ(target.reads.bytes, 50 << 20);
  EXPECT_EQ(target.other.count, 0);
  EXPECT_EQ(target.timeouts, 0);
  EXPECT_EQ(target.limit, 8);
  EXPECT_EQ(target.sent_at_limit, 50);
  EXPECT_EQ(target.queued_pages, 256);

  write({.reads = 3});  // an operator has cleared the statistics
  EXPECT_TRUE(read().targets.empty());
}

TEST_P(LustreFiles, OfTwoMountsOfOneFilesystemAddUp) {
  for (const std::uint64_t reads : {100U, 110U}) {
    write({.reads = reads});
    write({.reads = reads}, "scratch-OST0003-osc-ffff99");
    if (reads == 100) read();
  }
  EXPECT_EQ(read().targets.at("scratch-OST0003").reads.calls.count, 20);
}

TEST_P(LustreFiles, ShowAnOutageOnlyWhereCallsWait) {
  EXPECT_TRUE(after({.state = "CONNECTING", .idle = 9999, .in_flight = 1}).targets.empty());
  EXPECT_TRUE(after({.state = "DISCONN", .idle = 9999}).targets.empty());
  EXPECT_TRUE(after({.state = "IDLE", .idle = 9999}).targets.empty());
  EXPECT_TRUE(
      after({.state = "NEW", .flags = "invalid, deactive", .in_flight = 2}).targets.empty());
  EXPECT_TRUE(after({.idle = 1, .in_flight = 8}).targets.empty());

  LustreTarget target = after({.state = "CONNECTING", .in_flight = 4}).targets.begin()->second;
  EXPECT_EQ(target.outage, "CONNECTING");
  EXPECT_EQ(target.unanswered_calls, 3);
  target = after({.idle = 5, .in_flight = 4}).targets.begin()->second;
  EXPECT_EQ(target.outage, std::nullopt);
  EXPECT_EQ(target.unanswered, kSecond);
}

TEST_P(LustreFiles, NameTheServerThatWasLostAndNotTheOneBeingTried) {
  const OstFiles lost{.state = "DISCONN", .in_flight = 2};
  EXPECT_EQ(after(lost).targets.begin()->second.server, "10.0.0.2@o2ib or 10.0.0.3@o2ib");
  after({.in_flight = 2});
  tree.write(GetParam() + "scratch-OST0003-osc-ffff88/import", lost.import("10.0.0.3@o2ib"));
  EXPECT_EQ(read().targets.begin()->second.server, "10.0.0.2@o2ib");
}

TEST_P(LustreFiles, SayWhichOfTheNodesNetworksLeadsToTheServers) {
  write({});
  const auto network_with = [&](const char* server, const char* interfaces) {
    tree.write(GetParam() + "scratch-OST0003-osc-ffff88/import", OstFiles().import(server));
    tree.write("sys/kernel/debug/lnet/nis", interfaces);
    return read().network;
  };
  EXPECT_EQ(network_with("1@tcp", "nid\n0@lo\n2@tcp\n3@o2ib\n"), LustreNetwork::tcp);
  EXPECT_EQ(network_with("1@o2ib", "nid\n0@lo\n2@tcp\n3@o2ib\n"), LustreNetwork::verbs);
  EXPECT_EQ(network_with("1@o2ib", "nid\n0@lo\n2@kfi\n"), LustreNetwork::slingshot);
  EXPECT_EQ(network_with("1@o2ib", ""), LustreNetwork::verbs);
}

TEST_P(LustreFiles, TellAnEvictionFromAnIdleConnectionThatWasClosed) {
  const std::string state = GetParam() + "scratch-OST0003-osc-ffff88/state";
  after({});
  tree.write(state, "state_history:\n - [ 1600000000, EVICTED ]\n - [ 1700000002, IDLE ]\n");
  write({.generation = 2});
  EXPECT_TRUE(read().targets.empty());
  tree.write(state, "state_history:\n - [ 1700000003, EVICTED ]\n - [ 1700000003, FULL ]\n");
  write({.generation = 3});
  EXPECT_TRUE(read().targets.at("scratch-OST0003").was_evicted);
  EXPECT_TRUE(read().targets.empty());
}

TEST_P(LustreFiles, OfManyTargetsAreSummedUpButForTheBusiest) {
  for (const std::uint64_t pass : {0U, 1U}) {
    for (std::uint64_t i = 1; i <= 100; ++i)
      write({.reads = 100 + pass * i}, fmt::format("scratch-OST{:04x}-osc-ffff88", i));
    if (pass == 0) read();
  }
  const LustreClient client = read();
  EXPECT_EQ(client.targets.size(), LustreReader::kTargetsKeptApart + 1);
  EXPECT_TRUE(client.targets.contains("scratch-OST0064"));
  EXPECT_EQ(client.targets.at("").stands_for, 68);
  EXPECT_EQ(client.targets.at("").reads.calls.count, 68 * 69 / 2);
}

TEST_P(LustreFiles, ThatCannotBeReadSayWhy) {
  read();
  EXPECT_THAT(reader.complete().error().what, HasSubstr("no target of 'scratch'"));
  after({.state = "HIBERNATING"});
  EXPECT_THAT(reader.complete().error().what, HasSubstr("'import' of scratch-OST0003"));
  write({});
  std::filesystem::remove_all(tree.path("sys/kernel"));
  read();
  EXPECT_THAT(reader.complete().error().remedy, HasSubstr("debugfs"));
}

TEST(LustreText, NamesItsServerWithOrWithoutQuotes) {
  for (const char* nid : {"fd00::2@tcp1", "\"fd00::2@tcp1\""})
    EXPECT_EQ(parse_lustre_import(OstFiles().import(nid))->server, "fd00::2@tcp1");
}

TEST(LustreText, InAnotherUnitIsNotGuessedAt) {
  EXPECT_FALSE(parse_lustre_stats("snapshot_time 1\nost_read 5 samples [nsec] 1 2 3 4\n"));
  EXPECT_FALSE(parse_lustre_stats("snapshot_time 1\nost_read 5 samples [usec]\n"));
  EXPECT_TRUE(parse_lustre_stats("snapshot_time 1\n"));
}

TEST(LustreText, ThatIsDamagedGivesNoNegativeTime) {
  RandomText random;
  const OstFiles files;
  for (int round = 0; round < 500; ++round) {
    EXPECT_GE(parse_lustre_stats(random.damaged(files.stats())).value_or(LustreStats{}).all.time,
              0);
    const auto import = parse_lustre_import(random.damaged(files.import()));
    EXPECT_TRUE(!import || (import->since_reply >= 0 && !import->server.empty()));
    EXPECT_LE(parse_lustre_queue(random.damaged(files.rpc_stats())).sent.size(), 4);
  }
}

TEST(LustreMounts, HaveTheirNameAndTheirNetwork) {
  const auto entries = parse_mountinfo(
      "1 0 0:51 / /a rw - lustre 10.0.0.1@o2ib1,10.0.1.1@o2ib1:10.0.0.2@tcp:/my-fs/sub rw\n"
      "2 0 0:52 / /b rw - lustre 0.9.1.2@efa:/my-fs rw\n"
      "3 0 0:53 / /c rw - lustre 1283@kfi:/my-fs rw\n"
      "4 0 0:54 / /d rw - lustre fd00::1@tcp:/my-fs/a@o2ib rw\n");
  for (std::uint32_t minor = 51; minor <= 54; ++minor) {
    const Mount mount = *find_mount(entries, device_id(0, minor), {});
    EXPECT_EQ(mount.lustre_name, "my-fs");
    EXPECT_EQ(mount.over_rdma, minor <= 52) << minor;
  }
  EXPECT_EQ(network_of("1283@kfi"), LustreNetwork::slingshot);
}

std::string rpc_answer(const std::vector<int>& calls_by_second, std::string_view way = "TCP") {
  std::string text =
      "_mmpmon::rpc_s_ _req_ node _n_ 10.0.0.9 _nn_ me _rn_ 10.0.0.1 _rnn_ nsd1 _rc_ 0 _t_ 1  _tu_ "
      "2\n";
  for (const std::string& timed : {std::string("CHANNEL_WAIT"), fmt::format("SEND_TIME_{}", way),
                                   fmt::format("RPC_LATENCY_{}", way)}) {
    text += "_rpcObj_ _obj_ AG_STAT_" + timed + " _nsecs_ 3 _nmins_ 1 _nhours_ 0 _ndays_ 0\n";
    for (const int calls : calls_by_second)
      text +=
          fmt::format("_stats_ _tmu_ sec _av_ 2.000, _min_ 0.500, _max_ 9.000, _cnt_ {}\n", calls);
    text += fmt::format("_stats_ _tmu_ min _av_ 2.000, _min_ 0.500, _max_ 9.000, _cnt_ {}\n",
                        1000 + calls_by_second.at(0));
  }
  return text;
}

RpcAnswer rpc_answer_in(std::string_view text) {
  RpcAnswer answer;
  for (const std::string_view line : lines_of(text)) answer.add_line(line);
  return answer;
}

TEST(Mmpmon, GivesTheNewSecondsInWhicheverOrderItListsThem) {
  const RpcAnswer before = rpc_answer_in(rpc_answer({10, 20, 30}));
  for (const auto& later :
       {std::vector{7, 10, 20}, std::vector{20, 30, 7}, std::vector{10, 7, 30}}) {
    const GpfsNode node = rpc_answer_in(rpc_answer(later)).since(before).nodes.at("nsd1");
    EXPECT_EQ(node.on_network.count, 7);
    EXPECT_EQ(node.on_network.time, 14 * kMillisecond);
    EXPECT_EQ(node.at_best, 3500 * kMicrosecond);
    EXPECT_EQ(node.awaiting_channel, 14 * kMillisecond);
    EXPECT_FALSE(node.uses_verbs);
  }
  EXPECT_EQ(rpc_answer_in(rpc_answer({7, 8, 10})).since(before).covered, 2 * kSecond);
  EXPECT_TRUE(rpc_answer_in(rpc_answer({1}, "VERBS")).since({}).nodes.at("nsd1").uses_verbs);
}

TEST(Mmpmon, ThatIsDamagedGivesNoImpossibleTime) {
  RandomText random;
  for (int round = 0; round < 500; ++round) {
    for (const auto& [name, node] :
         rpc_answer_in(random.damaged(rpc_answer({5, 6}))).since({}).nodes) {
      EXPECT_GE(node.at_best, 0);
      EXPECT_LE(node.at_best, node.on_network.time);
    }
  }
}

std::string monitor_that(const ScratchTree& tree, const std::string& script) {
  tree.write("mmpmon", "#!/bin/sh\n" + script + "\n");
  std::filesystem::permissions(tree.path("mmpmon"), std::filesystem::perms::owner_all);
  return tree.path("mmpmon");
}

TEST(Mmpmon, IsAskedAndItsFailuresAreTold) {
  const ScratchTree tree;
  const auto outcome_of = [&](const std::string& script) {
    GpfsReader reader(monitor_that(tree, script));
    reader.read(kSecond, 0);
    return reader.complete() ? "" : reader.complete().error().what;
  };
  tree.write("answer", rpc_answer({1}));
  EXPECT_EQ(outcome_of("[ \"$* $(cat)\" = '-p -s rpc_s' ] && cat " + tree.path("answer")), "");
  EXPECT_THAT(outcome_of("echo 'Must be root' >&2; exit 1"), HasSubstr("Must be root"));
  EXPECT_THAT(outcome_of("echo _mmpmon::rpc_s_ _rc_ 16"), HasSubstr("status 16"));
  EXPECT_THAT(outcome_of("echo '{\"rpc\": []}'"), HasSubstr("no known form"));
}

TEST(RunProgram, EndsOneThatHangsOrNeverStops) {
  const ScratchTree tree;
  const auto error_of = [&](const std::string& script, Nanos patience) {
    return run_program({{monitor_that(tree, script)}, "", patience, 1 << 20}, [](auto) {})
        .error()
        .what;
  };
  EXPECT_THAT(error_of("sleep 1000", 50 * kMillisecond), HasSubstr("has not answered"));
  EXPECT_THAT(error_of("yes", 60 * kSecond), HasSubstr("writes too much"));
  EXPECT_THAT(run_program({{tree.path("none")}}, [](auto) {}).error().what, HasSubstr("No such"));
}

}  // namespace
}  // namespace whystall
