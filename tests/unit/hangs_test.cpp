// What is a hang, and what only looks like one.
#include <gmock/gmock.h>

#include <random>

#include <fmt/core.h>

#include "collect/python/blockers.h"
#include "support/play.h"

namespace whystall {
namespace {

using Kind = Blocker::Kind;

constexpr int kFarOff = 1'000'000;

// After two seconds of steps, the trainer stays in one sleep.
void stand_after_steps(Play& play, Tid trainer, Wait sleep, const PythonStack& stack) {
  Play::each_step(2, [&](int t) {
    play.wake(trainer, t + 1, in_loader());
    play.run(trainer, t, t + 10);
    play.wait(trainer, t + 10, t + 100, asleep(WaitKind::timer), in_backward());
  });
  play.wait(trainer, 2000, kFarOff, sleep, stack);
}

std::string_view verdict_after_standing(Wait sleep, const PythonStack& stack,
                                        const Blocker& blocker) {
  Play play = trainer_with_worker();
  stand_after_steps(play, kTrainer, sleep, stack);
  play.inspect(kTrainer, 4, blocker);
  const Verdict verdict = only_job(play, 10).verdict;
  return verdict.hang ? info(verdict.hang->reason).name : "none";
}

TEST(Hangs, ASleepThatWillEndIsALongStep) {
  const Wait nap = asleep(WaitKind::timer, 2);
  EXPECT_EQ(verdict_after_standing(nap, {own("validate")},
                                   {.kind = Kind::clock, .time_out = 20 * kSecond}),
            "none");
  EXPECT_EQ(verdict_after_standing(nap, {own("validate")},
                                   {.kind = Kind::clock, .time_out = 3600 * kSecond}),
            "elsewhere");
}

TEST(Hangs, AnIdleNotebookAndASuspendedJobDoNotHang) {
  const Wait wait = asleep(WaitKind::channel, 2);
  EXPECT_EQ(verdict_after_standing(wait, {own("main")}, {Kind::lock}), "elsewhere");
  EXPECT_EQ(verdict_after_standing(wait, {{"ipykernel/kernelapp.py", "start"}}, {}), "none");
  EXPECT_EQ(verdict_after_standing(asleep(WaitKind::other), in_loader(), {Kind::stopped}), "none");
}

TEST(Hangs, AWorkerThatIsBusyMakesAStallAndOneThatIsStuckAHang) {
  for (const bool is_busy : {true, false}) {
    Play play = trainer_with_worker();
    stand_after_steps(play, kTrainer, asleep(WaitKind::channel, 2), in_loader());
    is_busy ? play.run(kWorker, 0, kFarOff)
            : play.wait(kWorker, 2000, kFarOff, asleep(WaitKind::channel, 4), in_worker("lock"));
    play.inspect(kWorker, 4, {Kind::lock});
    const Verdict verdict = only_job(play, 6).verdict;
    EXPECT_EQ(verdict.reason(), is_busy ? "cpu_bound" : "in_loader");
    if (is_busy) continue;
    EXPECT_EQ(verdict.hang->span.start, Play::at(2000));
    EXPECT_EQ(verdict.code.at(0).at.function, "lock");
  }
}

TEST(Hangs, RanksOnOtherNodesAreGivenTime) {
  for (const auto& [variable, size] :
       {std::pair{"WORLD_SIZE", 2}, {"WORLD_SIZE", 16}, {"SLURM_NTASKS", 16}}) {
    Play play;
    for (const Pid pid : {kTrainer, kTrainer + 1}) {
      play.process(pid, 1, "python").environment = {{"RANK", std::to_string(pid)},
                                                    {variable, std::to_string(size)}};
      stand_after_steps(play, pid, asleep(WaitKind::channel, 2),
                        {own("main"), {"torch/distributed/distributed_c10d.py", "barrier"}});
    }
    EXPECT_EQ(only_job(play, 8).verdict.reason() == "in_collective", size == 2) << variable << size;
  }
}

TEST(Blockers, ALocksHolderIsTheOneAboveItsWaiter) {
  constexpr std::string_view kLocks =
      "1: POSIX  ADVISORY  WRITE 700 08:01:11 0 EOF\n"
      "2: FLOCK  ADVISORY  WRITE 812 08:01:12 0 EOF\n"
      "2: -> FLOCK  ADVISORY  WRITE 900 08:01:12 0 EOF\n"
      "2:  -> FLOCK  ADVISORY  WRITE 901 08:01:12 0 EOF\n"
      "3: OFDLCK ADVISORY  WRITE -1 08:01:13 0 EOF\n"
      "3: -> POSIX  ADVISORY  WRITE 902 08:01:13 0 EOF\n";
  EXPECT_EQ(holders_of_awaited_locks(kLocks, 901), std::set<Pid>{812});
  for (const Pid pid : {700U, 902U})
    EXPECT_THAT(holders_of_awaited_locks(kLocks, pid), testing::IsEmpty());
}

TEST(Blockers, AnyCallIsReadBackAndACutOneIsNot) {
  EXPECT_FALSE(parse_system_call("running\n"));
  EXPECT_FALSE(parse_system_call("-1 0x7ffd 0x7f12\n"));
  std::mt19937_64 random(15);
  for (int round = 0; round < 200; ++round) {
    SystemCall call{random() % 512};
    for (std::uint64_t& argument : call.arguments) argument = random() >> (random() % 64);
    std::string text = std::to_string(call.number);
    for (const std::uint64_t argument : call.arguments) text += fmt::format(" {:#x}", argument);
    const auto read = parse_system_call(text + " 0x7ffd 0x7f12\n");
    ASSERT_TRUE(read) << text;
    EXPECT_EQ(std::pair(read->number, read->arguments), std::pair(call.number, call.arguments));
    EXPECT_FALSE(parse_system_call(text.substr(0, random() % text.rfind(' '))));
  }
}

}  // namespace
}  // namespace whystall
