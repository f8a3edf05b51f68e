// Real recordings as regression tests, and what is made of any recording.
#include <gmock/gmock.h>

#include "collect/jobs/client_selections.h"
#include "daemon/incident_quota.h"
#include "feed/player.h"
#include "stall/report/baseline.h"
#include "stall/view/phrases.h"
#include "stall/view/report_text.h"
#include "support/fixtures.h"
#include "support/recordings.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The truth is the fault that was planted, and the loop's own clock while it was recorded.
struct Sample {
  const char* name;
  const char* verdict;
  double truth;
};

constexpr std::array kSamples{Sample{"checkpoint", "slow_write", 0.52},
                              Sample{"cpu_quota", "cpu_quota", 0.54},
                              Sample{"frozen_mount", "unresponsive", 1.00},
                              Sample{"gpu_slow_copy", "slow_copy", 0.51},
                              Sample{"healthy", "healthy", 0.01},
                              Sample{"heavy_decode", "cpu_bound", 0.66},
                              Sample{"io_limit", "io_limit", 0.58},
                              Sample{"lossy_link", "loss", 0.86},
                              Sample{"memory_limit", "memory_pressure", 0.30},
                              Sample{"neighbour", "noisy_neighbour", 0.58},
                              Sample{"python_stacks", "gil", 0.71},
                              Sample{"slow_disk", "slow_device", 0.57},
                              Sample{"slow_metadata", "slow_metadata", 0.58},
                              Sample{"slow_server", "slow_server", 0.60},
                              Sample{"starved_rank", "slow_device", 0.58}};

TEST(Replay, EverySampleGivesItsVerdictAndATraceThatAddsUpToItsStall) {
  for (const Sample& sample : kSamples) {
    SCOPED_TRACE(sample.name);
    const Replayed replayed = replay_file(sample_recording(sample.name)).value();
    const JobReport& job = replayed.overview.report.jobs.at(0);
    EXPECT_EQ(verdict_word(job.verdict), sample.verdict);
    EXPECT_NEAR(job.whole.loss_ratio, sample.truth, 0.04);

    Nanos stalled = 0;
    for (const ThreadTrack& track : replayed.tracks) {
      Nanos reached = 0;
      for (const TrackPiece& piece : track.pieces) {
        ASSERT_LE(std::exchange(reached, piece.span.end), piece.span.start);
        if (piece.name == kStallPiece && track.rank_pid == job.worst().pid)
          stalled += piece.span.length();
      }
    }
    EXPECT_NEAR(to_seconds(stalled), job.worst().stall_ratio * job.observed_seconds, 1e-4);
  }
}

TEST(Replay, AnIncidentAndATraceOfFormatOneOpen) {
  const auto incident = Recording::open(sample_recording("rdma_loss"));
  EXPECT_EQ(incident->header().spell->subject, "mlx5_2");
  EXPECT_EQ(replay_file(incident->name())->overview.report.findings.at(0).kind, "rdma_loss");
  const PeerTrace trace = Recording::open(sample_recording("lossy_link"))->traces().at(0);
  EXPECT_EQ(trace.path.judgement.findings.at(0).kind, PathProblem::loss);
}

TEST(Replay, ARecordingWithDigestsOfFormatTwoOpens) {
  const std::string path = SOURCE_DIR "/tests/data/recordings-v2/digests.wsr";
  ASSERT_TRUE(Recording::open(path)->next_digest().value());
  const JobReport job = replay_file(path)->overview.report.jobs.at(0);
  EXPECT_EQ(verdict_word(job.verdict), "slow_filesystem");
  EXPECT_NEAR(job.observed_seconds, 37.1, 0.1);
  EXPECT_NEAR(job.whole.stall_ratio, 0.504, 0.01);  // by the loop's own clock
  EXPECT_FALSE(job.verdict.code.empty());
}

TEST(Spells, AShortStallShowsInAWindowThatIsHealthy) {
  const Report report =
      stalling_in(60, [](int s) { return s == 10 || s == 12 || s == 30; }).report(60);
  const JobReport& job = report.jobs.at(0);
  EXPECT_TRUE(job.verdict.healthy);
  ASSERT_EQ(job.spells.size(), 1);  // the lull is bridged, and the lone second is too little
  EXPECT_EQ(job.spells[0].span.start, Play::at(10'000));
  EXPECT_EQ(job.spells[0].span.length(), 3 * kSecond);
  EXPECT_NEAR(job.spells[0].lost_seconds, 1.6, 0.01);
  EXPECT_THAT(report_text(report, {}),
              testing::ContainsRegex("SPELLS lost 1.6 s of 3 s .*slow_filesystem, /lustre"));
}

TEST(Spells, OneThatGoesOnIsToldOnce) {
  const Play play = stalling_in(40, [](int s) { return s < 20 || s >= 30; });
  Analyzer analyzer(0);
  SpellFinder finder(0.1, 5 * kSecond);
  std::vector<int> told_at;
  for (int second = 0; second <= 40; ++second) {
    for (const Period& tick : analyzer.add(play.frame(second)))
      told_at.resize(told_at.size() + finder.add(tick).size(), second);
  }
  EXPECT_THAT(told_at, ElementsAre(5, 35));
  EXPECT_TRUE(finder.finish().empty());
}

TEST(Spells, RunsOfASweepThatTookTurnsForLongDoNotHideALaterStall) {
  constexpr int kTurnsUntil = 300;
  constexpr int kEnd = 400;
  Play play;
  for (const Pid rank : {0U, 1U}) {
    const Pid trainer = kTrainer + rank;
    play.process(trainer, 1, "pt_data_pin").environment = {{"SLURM_JOB_ID", "7"}};
    for (int second = 0; second < kEnd; ++second) {
      const bool waits = second < kTurnsUntil ? static_cast<Pid>(second % 2) == rank : rank == 0;
      const int t = 1000 * second;
      play.run(trainer, t, t + (waits ? 400 : 1000));
      if (waits) play.wait(trainer, t + 400, t + 1000, on_file(WaitKind::read, kRemote, 10));
    }
  }
  Analyzer analyzer(0);
  SpellFinder finder(0.5, 5 * kSecond);
  std::vector<int> told_at;
  for (int second = 0; second <= kEnd; ++second) {
    for (const Period& tick : analyzer.add(play.frame(second)))
      told_at.resize(told_at.size() + finder.add(tick).size(), second);
  }
  EXPECT_THAT(told_at, ElementsAre(testing::Gt(kTurnsUntil)));
}

TEST(Spells, AnOutageShowsInAJobThatAlwaysStalls) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(kWorker, kTrainer, "pt_data_worker", true);
  Play::each_step(90, [&](int t) {
    const bool is_out = t >= 50'000 && t < 54'000;
    play.run(kTrainer, t, t + (is_out ? 10 : 70));
    play.wait(kTrainer, t + (is_out ? 10 : 70), t + 100, ended_by(kWorker));
    is_out ? play.wait(kWorker, t, t + 100, on_file(WaitKind::read, kRemote))
           : play.run(kWorker, t, t + 100);
  });
  const JobReport job = play.report(90).jobs.at(0);
  EXPECT_EQ(job.verdict.reason(), "cpu_bound");
  EXPECT_EQ(job.spells.size(), 2);
  EXPECT_THAT(spell_phrases(job),
              ElementsAre(testing::ContainsRegex("lost 3.6 s of 4 s .*slow_filesystem")));
}

TEST(Quota, ARepeatWaitsAndAnHourHoldsOnlySoMany) {
  IncidentQuota quota({.repeat_after = 600 * kSecond, .incidents_per_hour = 3});
  const auto admits = [&](const char* reason, Nanos second) {
    return quota.admit({.job = "a", .reason = reason}, second * kSecond) ==
           IncidentQuota::Answer::granted;
  };
  EXPECT_TRUE(admits("slow_write", 0));
  EXPECT_FALSE(admits("slow_write", 599));
  EXPECT_TRUE(admits("loss", 599));
  EXPECT_TRUE(admits("slow_write", 600));
  EXPECT_FALSE(admits("io_limit", 3599));
  EXPECT_TRUE(admits("io_limit", 3600));
  quota.allow_repeat({.job = "a", .reason = "io_limit"});
  EXPECT_TRUE(admits("io_limit", 4199));
}

TEST(Baselines, GiveTheGainAndMatchOnlyWhatIsClear) {
  const Report before = stalling_in(4, [](int) { return true; }).report();
  Report after = stalling_in(4, [](int) { return false; }).report();
  after.jobs[0].identity.id = "restarted";
  Report twins = after;
  compare_with_baseline(before, "old", after);
  EXPECT_NEAR(after.jobs[0].baseline->speedup.value(), 0.99 / 0.2, 0.01);
  EXPECT_THAT(
      report_text(after, {}),
      HasSubstr("BEFORE process/100 lost 80% of 4 s (slow_filesystem), and now it is 1%; better: "
                "4.95 times the speed\n       endpoint from 80% to 1%"));

  twins.jobs.push_back(twins.jobs[0]);
  twins.jobs[1].identity.id = "twin";
  compare_with_baseline(before, "old", twins);
  EXPECT_FALSE(twins.jobs[0].baseline || twins.jobs[1].baseline);
  EXPECT_EQ(twins.blind_spots.back().collector, "baseline");
}

TEST(Filter, EverySelectorPicksItsJobFromARecording) {
  Play play = starved_trainer();
  play.process(300, 7, "python").cgroups.cpu = "/slurm/uid_0/job_47/step_0";
  play.process(301, 300, "pt_data_worker", true);
  const ScratchTree scratch;
  scratch.write("file", file_of(blocks_of(play, 4)));
  for (const Selection& selection :
       std::vector<Selection>{{.pids = {300}},
                              {.pids = {7}},
                              {.jobs = {"47"}},
                              {.jobs = {"slurm/47"}},
                              {.cgroups = {"slurm/uid_0/"}},
                              {.cgroups = {"/sys/fs/cgroup/slurm"}},
                              {.cgroups = {"/sys/fs/cgroup/cpu,cpuacct/slurm"}}}) {
    const Report report = replay_file(scratch.path("file"), selection).value().overview.report;
    ASSERT_EQ(report.jobs.size(), 1);
    EXPECT_THAT(report.jobs[0].pids, ElementsAre(300, 301));
  }
  for (const Selection& selection : std::vector<Selection>{{.jobs = {"4"}},
                                                           {.jobs = {""}},
                                                           {.cgroups = {"/slur"}},
                                                           {.cgroups = {"/sys/fs/cgroup/other"}}})
    EXPECT_THAT(replay_file(scratch.path("file"), selection).error().what,
                HasSubstr("matches no job"));
}

TEST(Player, ShowsTheSameHoweverItGotThere) {
  const ScratchTree scratch;
  scratch.write(
      "file", file_of(blocks_of(stalling_in(200, [](int s) { return s >= 160 && s < 165; }), 200)));
  auto recording = Recording::open(scratch.path("file"));
  Player player(*recording, {}, 10 * kSecond, 0.1);
  for (const int from : {0, 100, 1000}) {
    ASSERT_TRUE(player.go_to(Play::at(from * 1000)));
    EXPECT_TRUE(player.overview().report.jobs.at(0).verdict.healthy);
    ASSERT_TRUE(player.go_to(Play::at(165'000)));
    EXPECT_EQ(player.overview().span.end, Play::at(165'000));
    EXPECT_NEAR(player.overview().report.jobs.at(0).whole.stall_ratio, 0.405, 0.001);
  }
}

TEST(ChartSeries, KeepEverySecondInAFewMoments) {
  ChartSeries chart_series;
  Period tick;
  Ledger& ledger = tick.jobs["a"].ranks[1].ledger;
  ledger.observed = 1;
  for (Nanos second = 0; second < 5000; ++second) {
    tick.span = {second * kSecond, (second + 1) * kSecond};
    chart_series.add(tick);
  }
  double observed = 0;
  for (const Moment& moment : chart_series.moments()) observed += moment.jobs.at("a").observed;
  EXPECT_EQ(observed, 5000);
  EXPECT_EQ(chart_series.moments().size(), 313);
}

TEST(ClientsOfTheAgent, LeaveBehindOnlyWhatItWatchesAnyway) {
  Play play;
  play.process(10, 1, "bash");
  for (const Pid trainer : {20U, 30U, 40U}) {
    play.process(trainer, 10, "python");
    play.process(trainer + 1, trainer, "python");
  }
  ClientSelections clients;
  const auto tick = [&](const std::set<Pid>& watched, std::set<Pid> discovered) {
    clients.add_roots(watched, discovered);
    clients.follow(play.frame(0));
  };
  clients.add(1, {}, false);
  clients.add_processes(1, {10});
  tick({20, 21}, {});
  tick({10, 20, 21, 30, 31, 40, 41}, {30});
  EXPECT_TRUE(clients.unwanted().empty() && clients.any_for(21, &ClientTerms::wants_cuda));
  EXPECT_TRUE(clients.is_borrowed(41) && !clients.is_borrowed(31));
  clients.remove(1);
  EXPECT_THAT(clients.unwanted(), ElementsAre(10, 40, 41));
}

}  // namespace
}  // namespace whystall
