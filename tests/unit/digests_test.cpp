// Older time is kept as digests, which must give the report that the frames would have.
#include "store/digests.h"

#include <gmock/gmock.h>

#include "stall/recent_ticks.h"
#include "stall/report/reporting.h"
#include "stall/view/phrases.h"
#include "store/history.h"
#include "support/fixtures.h"
#include "support/recordings.h"

namespace whystall {
namespace {

Period window_of(const std::string& path) {
  auto recording = Recording::open(path);
  Diagnosis diagnosis({.focus = recording->header().focus});
  while (auto frame = recording->next().value()) diagnosis.add(std::move(*frame));
  diagnosis.finish();
  return diagnosis.window();
}

void expect_same_job(const JobReport& kept, const JobReport& whole) {
  EXPECT_EQ(verdict_word(kept.verdict), verdict_word(whole.verdict));
  EXPECT_EQ(kept.verdict.confidence, whole.verdict.confidence);
  EXPECT_NEAR(kept.whole.loss_ratio, whole.whole.loss_ratio, 1e-6);
  EXPECT_EQ(kept.whole.steps.has_value(), whole.whole.steps.has_value());
  if (whole.verdict.healthy) return;
  EXPECT_EQ(kept.verdict.causes.at(0).subject, whole.verdict.causes.at(0).subject);
  EXPECT_EQ(kept.verdict.causes.at(0).evidence, whole.verdict.causes.at(0).evidence);
  EXPECT_EQ(kept.verdict.hang.has_value(), whole.verdict.hang.has_value());
  if (whole.verdict.code.empty()) return;
  EXPECT_EQ(describe(kept.verdict.code.at(0)), describe(whole.verdict.code[0]));
}

TEST(Digests, GiveTheVerdictTheEvidenceAndTheCodeOfTheirFrames) {
  const std::string folder = SOURCE_DIR "/tests/data/recordings-v1/";
  const auto files = list_directory(folder);
  ASSERT_FALSE(files.empty());
  for (const DirectoryEntry& file : files) {
    SCOPED_TRACE(file.name);
    const Period window = window_of(folder + file.name);
    const Report whole = make_report(window, 0.1);
    const Report kept = make_report(unpack_digest(pack_digest(window)).value(), 0.1);
    ASSERT_EQ(kept.jobs.size(), whole.jobs.size());
    EXPECT_EQ(kept.findings.size(), whole.findings.size());
    for (std::size_t i = 0; i < whole.jobs.size(); ++i)
      expect_same_job(kept.jobs[i], whole.jobs[i]);
  }
}

TEST(Digests, OneThatTheRulesCouldNotJudgeIsRefused) {
  const Period sound = window_of(sample_recording("slow_disk"));
  const std::vector<std::function<void(JobPeriod&)>> flaws{
      [](JobPeriod& job) { job.ranks.clear(); },
      [](JobPeriod& job) { job.ranks.begin()->second.hangs = true; },
      [](JobPeriod& job) { job.ranks.begin()->second.ledger.observed = 0; },
      [](JobPeriod& job) { job.ranks.begin()->second.ledger.ran = 1e30; },
      [](JobPeriod& job) { job.ranks.begin()->second.ledger.steps = StepTimes{.count = 1}; }};
  for (const auto& spoil : flaws) {
    Period flawed = sound;
    spoil(flawed.jobs.begin()->second);
    EXPECT_FALSE(unpack_digest(pack_digest(flawed)));
  }
}

// A trainer that loses 80% of each second in which `is_stalled` holds, for over an hour.
class LongRun {
 public:
  static constexpr int kSeconds = 3700;

  LongRun(std::size_t memory, const std::function<bool(int second)>& is_stalled)
      : history_(memory, 3600 * kSecond) {
    Analyzer analyzer(kLiveHindsight);
    const std::array kinds{one_second(false), one_second(true)};
    for (int second = 0; second <= kSeconds; ++second) {
      Frame frame = kinds[is_stalled(second) ? 1 : 0];
      frame.time = Play::at(1000 * second);
      for (Slice& slice : frame.slices) {
        slice.start += (second - 1) * kSecond;
        slice.end += (second - 1) * kSecond;
      }
      EXPECT_TRUE(history_.add(frame));
      for (const Period& tick : analyzer.add(std::move(frame))) history_.add(tick);
    }
  }

  const History& history() const { return history_; }

  Report last(int seconds) const {
    const Span focus{Play::at(1000 * (kSeconds - seconds)), kAllTime.end};
    Diagnosis diagnosis({.focus = focus});
    DigestJoiner joiner;
    FrameUnpacker unpacker;
    for (const SharedBlock& block : history_.since(focus.start, kContext)) {
      if (block->is_frame()) {
        diagnosis.add(unpacker.unpack(*block).value());
      } else if (const auto digest = joiner.add(*block).value()) {
        diagnosis.add(*digest);
      }
    }
    return diagnosis.finish();
  }

 private:
  static Frame one_second(bool is_stalled) {
    Play play = trainer_with_worker();
    const int busy = is_stalled ? 200 : 1000;
    play.run(kTrainer, 0, busy);
    if (is_stalled) play.wait(kTrainer, busy, 1000, ended_by(kWorker));
    play.wait(kWorker, 0, 1000, on_file(WaitKind::read, kRemote));
    return play.frame(1);
  }

  History history_;
};

TEST(Digests, LetTheHistoryReachAnHourAndCountEachSecondOnce) {
  constexpr std::size_t kMemory = 120'000;
  const LongRun run(kMemory, [](int second) { return second > 1000 && second <= 1600; });
  EXPECT_LE(run.history().bytes(), kMemory);
  EXPECT_LT(run.history().length_of_frames(), 590 * kSecond);
  EXPECT_GE(run.history().length(), 3600 * kSecond);
  for (const int seconds : {10, 600, 3600}) {
    const JobReport job = run.last(seconds).jobs.at(0);
    EXPECT_GE(job.observed_seconds, seconds);
    EXPECT_LE(job.observed_seconds, seconds * 17.0 / 16);
    EXPECT_NEAR(job.whole.stall_ratio * job.observed_seconds, seconds == 3600 ? 480 : 0, 0.01);
  }
  EXPECT_EQ(run.last(3600).jobs[0].verdict.causes.at(0).subject, "/lustre");
}

}  // namespace
}  // namespace whystall
