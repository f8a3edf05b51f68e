// Whatever is bounded is divided among users, and then among their jobs.
#include "base/shares.h"

#include <gmock/gmock.h>

#include "collect/jobs/places.h"
#include "collect/jobs/watched_processes.h"
#include "collect/sched/job_shares.h"
#include "daemon/incident_quota.h"
#include "frame/identity.h"
#include "stall/report/job_totals.h"
#include "stall/series/seats.h"
#include "stall/series/subjects.h"
#include "store/history.h"
#include "store/incidents.h"
#include "support/fixtures.h"
#include "support/play.h"

namespace whystall {
namespace {

constexpr UserId kSweeper = 1000;
constexpr UserId kBystander = 1001;

// A second in which each of these jobs, of that user, has lost so much of its time.
Period tick_of_jobs(int second, const std::map<Claimant, double>& stalls) {
  Period tick{{Play::at(1000 * second - 1000), Play::at(1000 * second)}, 1};
  for (const auto& [claimant, stall] : stalls) {
    JobPeriod& job = tick.jobs[claimant.job] = {.identity = {claimant.job}, .user = claimant.user};
    RankPeriod& rank = job.ranks[kTrainer];
    rank.ledger.observed = rank.ledger.ran = 1;
    rank.ledger.stall[{State::cpu}] = stall;
    rank.charges = rank.losses = {{{Reason::cpu_bound, Hop::ingest}, stall}};
  }
  return tick;
}

Claimant run_of_a_sweep(int number) { return {kSweeper, "run/" + std::to_string(number)}; }

TEST(Shares, MoreJobsGainAUserNothingAndWhatOneLeavesGoesToTheOthers) {
  const auto shares = divide_fairly(
      100, {{{1, "a"}, 500}, {{1, "b"}, 500}, {{1, "c"}, 4}, {{2, "d"}, 500}, {{3, "e"}, 12}});
  EXPECT_THAT(shares, testing::ElementsAre(
                          testing::Pair(Claimant{1, "a"}, 20), testing::Pair(Claimant{1, "b"}, 20),
                          testing::Pair(Claimant{1, "c"}, 4), testing::Pair(Claimant{2, "d"}, 44),
                          testing::Pair(Claimant{3, "e"}, 12)));
  EXPECT_EQ(total_of(divide_fairly(100, {{{1, "a"}, 1}, {{2, "b"}, 9}})), 100);
}

TEST(Shares, UsersTakeTurnsAndSoDoTheirJobs) {
  const Claim a{{1, "a"}};
  EXPECT_THAT(grant_fairly(4, {a, a, a, {{1, "b"}}, {{2, "c"}, 2}, {{2, "c"}, 2}}),
              testing::ElementsAre(true, false, false, true, true, false));
}

TEST(Shares, APlaceIsKeptUntilAJobWithFewerWantsOne) {
  Places<int> places(2);
  const Claimant first{1, "a"};
  EXPECT_THAT(places.want({{1, first}, {2, first}, {3, first}}, 0), testing::ElementsAre(1, 2));
  EXPECT_THAT(places.want({{3, first}}, 1), testing::IsEmpty());
  EXPECT_THAT(places.want({{4, {2, "b"}}}, 2), testing::ElementsAre(4));
  EXPECT_TRUE(places.contains(1) && !places.contains(2));
}

TEST(Shares, AQuietJobKeepsItsEvenShareOfTheKernelWhileAnotherTakesTheRest) {
  std::vector<ws_share> table(WS_SHARE_SLOTS);
  JobShares shares(table, {.threads = 100, .each_second = {1000, 1000, 1000}});
  const std::map<Pid, Claimant> claimants{{1, {kSweeper, "hog"}}, {2, {kBystander, "quiet"}}};
  Frame frame{.time = kSecond, .threads = {{.pid = 1}, {.pid = 2}}};
  frame.threads[0].share = shares.slot_for_newcomers(kSweeper);
  frame.threads[1].share = shares.slot_for_newcomers(kBystander);
  shares.begin_pass();
  const auto moves = shares.settle(claimants, frame);
  for (ThreadSample& thread : frame.threads) thread.share = moves.at(thread.pid);
  ws_share& hog = table[moves.at(1)];
  const ws_share& quiet = table[moves.at(2)];

  EXPECT_FALSE(shares.begin_pass());
  hog.threads[WS_WORTH_MAIN] = 1;
  hog.threads[WS_WORTH_ACTIVE] = hog.threads[WS_WORTH_IDLE] = 5000;
  ws_allowance& records = hog.allowances[WS_RESOURCE_RECORDS];
  records.spent = records.limit_for_main;
  records.was_refused = 1;
  frame.time += kSecond;
  EXPECT_THAT(shares.settle(claimants, frame), testing::IsEmpty());
  EXPECT_THAT(hog.room, testing::ElementsAre(49, 97, 0));
  EXPECT_THAT(quiet.room, testing::ElementsAre(25, 50, 50));
  EXPECT_EQ(records.limit_for_main - records.spent, 1000);
  EXPECT_GE(quiet.allowances[WS_RESOURCE_RECORDS].limit_for_main, 500);
  ASSERT_THAT(frame.node.thinned.value(), testing::ElementsAre(testing::Key(1)));
  EXPECT_TRUE(frame.node.thinned->at(1).has_lost_work && frame.node.thinned->at(1).order);
  EXPECT_TRUE(shares.begin_pass());
}

TEST(Shares, ASteadyStreamOfNewJobsDoesNotRunOutOfCredit) {
  std::vector<ws_share> table(WS_SHARE_SLOTS);
  JobShares shares(table, {.threads = 100, .each_second = {1000, 1000, 1000}});
  for (int run = 1; run <= 20; ++run) {
    const auto pid = static_cast<Pid>(run);
    const JobShares::Slot slot = shares.slot_for_newcomers(kSweeper);
    shares.begin_pass();
    Frame frame{.time = run * kSecond, .threads = {{.pid = pid, .share = slot}}};
    shares.settle({{pid, run_of_a_sweep(run)}}, frame);
    for (ws_allowance& allowance : table[slot].allowances) {
      allowance.spent += 200;
      ASSERT_LE(allowance.spent, allowance.limit) << "in second " << run;
    }
  }
}

TEST(Shares, OneUsersJobsCannotTakeAllTheSlots) {
  std::vector<ws_share> table(WS_SHARE_SLOTS);
  JobShares shares(table, Capacity::for_cpus(2));
  std::map<Pid, Claimant> claimants;
  for (int run = 1; run <= 2 * WS_SHARE_SLOTS; ++run)
    claimants[static_cast<Pid>(run)] = run_of_a_sweep(run);
  Frame frame{.time = kSecond};
  shares.settle(claimants, frame);
  const JobShares::Slot slot = shares.slot_for_newcomers(kBystander);
  shares.begin_pass();
  EXPECT_GE(table[slot].room[WS_WORTH_IDLE], 1024);
}

TEST(Shares, AJobHasAllOfItsSeriesOrNoneAndASweepTakesNobodyElses) {
  SeriesStore store;
  SeriesSeats seats;
  int second = 0;
  const auto fill = [&](const std::map<Claimant, double>& stalls) {
    const Period tick = tick_of_jobs(++second, stalls);
    seats.assign(tick, 0.1, store);
    fill_job_series(tick, tick.span.end, store);
  };
  const auto stall_of = [&](const std::string& job) {
    const Series* stall =
        find_in(store.of(kJobSeries.stall_seconds), Labels{job, "ingest", "cpu_bound"});
    EXPECT_EQ(stall != nullptr, store.of(kJobSeries.trainer_seconds).contains({job}));
    return stall ? stall->value : -1;
  };
  fill({{{kBystander, "ended"}, 0.5}});
  std::map<Claimant, double> running;
  for (int run = 0; run < 200; ++run) running[run_of_a_sweep(run)] = 0.01;
  fill(running);
  running[{kBystander, "healthy"}] = 0.01;
  running[{kSweeper, "stalled"}] = 0.5;
  fill(running);
  EXPECT_EQ(stall_of("ended"), 0.5);
  EXPECT_EQ(stall_of("healthy"), 0.01);
  EXPECT_EQ(stall_of("stalled"), 0.5);
  EXPECT_EQ(stall_of("run/99"), -1);
  EXPECT_TRUE(seats.is_refused("run/99"));

  fill({{{kSweeper, "later"}, 0.01}});
  EXPECT_EQ(stall_of("later"), 0.01);
}

TEST(Shares, AtAMetricsCapThoseThatHaveGoneGiveWay) {
  SeriesStore store;
  const Metric& metric = kFileWaitSeries.wait_seconds;
  const auto add = [&](const std::string& mount, Nanos now) {
    store.note_seen(mount, now);
    store.at(metric, {mount, "nfs", "read"}, mount);
    return store.of(metric).contains({mount, "nfs", "read"});
  };
  for (std::size_t i = 0; i < metric.options.max_series; ++i) add(std::to_string(i), kSecond);
  EXPECT_FALSE(add("early", 2 * kSecond));
  EXPECT_TRUE(add("late", 60 * kSecond));
}

TEST(Shares, ASweepLeavesIncidentsForOtherUsersAndForWorseStalls) {
  IncidentQuota quota({.incidents_per_hour = 4});
  const auto admits = [&](const Claimant& claimant, double lost) {
    return quota.admit({.job = claimant.job, .lost_seconds = lost, .user = claimant.user},
                       kSecond) == IncidentQuota::Answer::granted;
  };
  int saved = 0;
  for (int run = 0; run < 100; ++run) saved += admits(run_of_a_sweep(run), 2) ? 1 : 0;
  EXPECT_EQ(saved, 4);
  EXPECT_TRUE(admits({kSweeper, "real"}, 20));
  EXPECT_TRUE(admits({kBystander, "a"}, 1));
  EXPECT_TRUE(admits({kBystander, "b"}, 1));
  EXPECT_FALSE(admits({kBystander, "c"}, 1));
}

TEST(Shares, TheUserWithMostIncidentsOnDiskLosesTheOldest) {
  const ScratchTree state;
  History history(1 << 20, 60 * kSecond);
  for (int second = 0; second <= 4; ++second)
    ASSERT_TRUE(history.add(starved_trainer().frame(second)));
  const auto save = [&](Nanos day, UserId user, std::uint64_t budget) {
    const Spell spell{
        .unix_start = (20'000 + day) * 86400 * kSecond, .job = "process/100", .user = user};
    return save_incident(state.path(""), budget, {.spell = spell}, history.since(0, 0)).value();
  };
  const std::string oldest = save(0, kBystander, 1 << 20);
  for (Nanos day = 1; day < 10; ++day)
    save(day, kSweeper, 4 * std::filesystem::file_size(oldest) + 20);
  const auto incidents = list_incidents(state.path(""))->incidents;
  EXPECT_EQ(incidents.size(), 4);
  EXPECT_EQ(incidents.at(0).file, oldest);
}

TEST(Shares, ASweepDoesNotPushOutAnotherUsersSummary) {
  JobTotals totals;
  totals.add(tick_of_jobs(1, {{{kBystander, "mine"}, 0.5}}));
  for (int run = 2; run < 700; ++run) {
    totals.add(tick_of_jobs(run, {{run_of_a_sweep(run), 0.5}}));
    totals.forget_ended(3600 * kSecond);
  }
  EXPECT_TRUE(totals.summary_of("mine", 0.1));
  EXPECT_TRUE(totals.summary_of("run/699", 0.1));
  EXPECT_FALSE(totals.summary_of("run/2", 0.1));
}

TEST(Shares, OfTooManyRanksThoseOfTheUserWithMostAreLeftOutAndThatIsSaid) {
  Play play = starved_trainer();
  for (Pid pid = 1; pid < 300; ++pid) {
    ProcessFacts& facts = play.process(1000 + pid, 1, "python");
    facts.user = kSweeper;
    facts.holds_gpu = true;
    play.sample(1000 + pid).started = 1;
    play.run(1000 + pid, 0, 4000);
  }
  const Report report = play.report();
  EXPECT_EQ(report.jobs.size(), 256);
  EXPECT_EQ(report.jobs[0].identity.id, "process/100");
  EXPECT_THAT(report.blind_spots,
              testing::Contains(testing::Field(&BlindSpot::why, testing::HasSubstr("44 jobs"))));
}

TEST(Shares, AJobsIdIsThatOfItsCgroupsOrElseOfTheUserWhoHadItFirst) {
  const auto owner_of_the_id = [](const std::string& later_cgroup) {
    Play play;
    for (const Pid pid : {kSweeper, kBystander}) {
      ProcessFacts& facts = play.process(pid, 1, "python");
      facts.environment = {{"SLURM_JOB_ID", "7"}};
      facts.user = pid;
      if (pid == kBystander) facts.cgroups.cpu = later_cgroup;
      play.run(pid, 0, 4000);
    }
    std::map<std::string, Pid> trainers;
    for (const JobReport& job : play.report().jobs) trainers[job.identity.id] = job.worst().pid;
    EXPECT_EQ(trainers.size(), 2);
    return trainers["slurm/7"];
  };
  EXPECT_EQ(owner_of_the_id("/"), kSweeper);
  EXPECT_EQ(owner_of_the_id("/slurm/uid_1001/job_7"), kBystander);
}

// The history, as the digests of those jobs that a command would be sent.
Period digested(const DigestHistory& history, Span span) {
  DigestJoiner joiner;
  Period all;
  for (const SharedBlock& block : history.covering(span)) {
    if (const auto digest = joiner.add(*block).value()) all.append(*digest);
  }
  return all;
}

TEST(Shares, ASweepLosesItsOwnHistoryAndNobodyElses) {
  constexpr std::size_t kSize = 100'000;
  DigestHistory history(kSize, 3600 * kSecond);
  for (int second = 1; second <= 1000; ++second) {
    std::map<Claimant, double> running{{run_of_a_sweep(second), 0.01}, {{kSweeper, "long"}, 0.01}};
    if (second <= 100) running[{kBystander, "mine"}] = 0.01;
    if (second == 1) running[{kSweeper, "stalled"}] = 0.5;
    history.add(tick_of_jobs(second, running));
  }
  EXPECT_LE(history.bytes(),
            kSize + 10'000);  // the jobs that ended in this step are not weighed yet
  const Period all = digested(history, kAllTime);
  EXPECT_EQ(all.jobs.at("mine").whole().ledger.observed, 100);
  EXPECT_EQ(all.jobs.at("long").whole().ledger.observed, all.seconds);
  EXPECT_TRUE(all.jobs.contains("stalled") && all.jobs.contains("run/990"));
  EXPECT_FALSE(all.jobs.contains("run/2"));
}

TEST(Shares, AJobWhoseOldestHistoryHasGoneIsToldSo) {
  int cuts = 0;
  for (std::size_t size = 8000; size <= 20'000; size += 2000) {
    DigestHistory history(size, 3600 * kSecond);
    for (int second = 1; second <= 400; ++second) {
      std::map<Claimant, double> running{{{kBystander, "mine"}, 0.5}};
      for (int run = 0; run < 3; ++run) running[run_of_a_sweep(run)] = 0.5;
      history.add(tick_of_jobs(second, running));
    }
    const Period all = digested(history, kAllTime);
    for (const auto& [id, job] : all.jobs) {
      if (job.whole().ledger.observed >= all.seconds) continue;
      EXPECT_TRUE(job.is_history_cut) << id << " in " << size;
      cuts += id == "mine" ? 0 : 1;
    }
  }
  EXPECT_GT(cuts, 0);
}

TEST(Claimants, AProcessKeepsItsJobThroughAnExecButTheNextWithItsNumberDoesNot) {
  using namespace std::string_literals;
  const ScratchTree tree;
  const HostDirectories directories{.proc = tree.path("")};
  WatchedProcesses processes(directories, {});
  InvocationReader invocations(directories, "");
  const auto job_of = [&](Nanos started, std::uint32_t execs, const std::string& environment) {
    tree.write("7/cmdline", "python");
    tree.write("7/environ", environment);
    Frame frame;
    ThreadSample& leader = frame.threads.emplace_back();
    leader.pid = leader.tid = 7;
    leader.started = started;
    leader.exec_count = execs;
    processes.collect({}, invocations, frame);
    return processes.claimants().at(7).job;
  };
  EXPECT_EQ(job_of(kSecond, 1, "RANK=0\0MASTER_ADDR=a\0MASTER_PORT=1\0"s), "torch/a:1");
  EXPECT_EQ(job_of(kSecond, 2, "A=b"), "torch/a:1");
  EXPECT_EQ(job_of(2 * kSecond, 2, "A=b"), process_tree_id(7));
}

}  // namespace
}  // namespace whystall
