// Fixes in the scheduler's words, and root's commands.
#include <gmock/gmock.h>

#include <random>

#include "support/play.h"

namespace whystall {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Variables = std::map<std::string, std::string>;

constexpr std::uint64_t kMiB = 1 << 20;
const std::string kSlurmJob = "/slurm/uid_1/job_7";
const std::string kSlurmStep = kSlurmJob + "/step_0";
const std::string kPod = "/kubepods/burstable/pod0f6e2c1a-7b3d-4e5f-8a9b-0c1d2e3f4a5b";
const std::string kContainer = kPod + "/" + std::string(64, 'c');

void place(Play& play, const std::string& cgroup, const std::vector<std::uint32_t>& cpus,
           const Variables& variables = {}) {
  for (ProcessFacts* facts : {&play.process(kTrainer, 1, "python"),
                              &play.process(kWorker, kTrainer, "pt_data_worker", true)}) {
    facts->cgroups = {cgroup, cgroup, cgroup, cgroup};
    facts->cpus = cpus;
    facts->environment = variables;
    facts->mount_namespace = 1;
  }
}

std::string flag_of(const Fix& fix) {
  return fix.request ? fix.request->name + "=" + fix.request->value : "";
}

// On a node of 16 CPUs. Its one worker would need to be two, on two CPUs.
Play decoding_on(const std::string& cgroup, const std::vector<std::uint32_t>& cpus,
                 const Variables& variables = {}) {
  Play play;
  place(play, cgroup, cpus, variables);
  play.node = [](NodeCounters& node, std::uint64_t seconds) {
    for (std::uint32_t cpu = 0; cpu < 16; ++cpu)
      node.cpu_busy[cpu] = cpu == 0 ? static_cast<Nanos>(seconds) * kSecond : 0;
  };
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 55, asleep(WaitKind::timer), in_backward());
    play.wait(kTrainer, t + 55, t + 100, ended_by(kWorker), in_loader());
    play.run(kWorker, t, t + 100, in_worker("augment"));
  });
  return play;
}

Fix best_fix(const Play& play) { return only_job(play).verdict.fixes.at(0); }

Fix in_step_with(Variables variables) {
  variables.insert(
      {{"SLURM_STEP_ID", "0"}, {"SLURM_CPUS_ON_NODE", "1"}, {"SLURM_JOB_CPUS_PER_NODE", "1"}});
  return best_fix(decoding_on(kSlurmStep, {0}, variables));
}

TEST(Requests, MoreCpusAreAskedOfWhicheverHoldsThemBack) {
  EXPECT_THAT(best_fix(decoding_on(kSlurmJob, {0})).text,
              StartsWith("submit it with --cpus-per-task=2,"));
  EXPECT_THAT(in_step_with({}).text, StartsWith("give sbatch and srun --cpus-per-task=2,"));
  EXPECT_THAT(in_step_with({{"SLURM_JOB_CPUS_PER_NODE", "8(x2),4"}}).text,
              StartsWith("run srun with --cpus-per-task=2,"));
  EXPECT_EQ(flag_of(best_fix(decoding_on("/kubepods" + kContainer.substr(19), {0}))),
            "resources.limits.cpu=2");
  EXPECT_EQ(flag_of(best_fix(decoding_on(kContainer, {0}))), "");
}

TEST(Requests, NoMoreCpusAreAskedForEachTaskThanTheNodeHasForAll) {
  const auto with_tasks = [](const char* tasks) {
    return flag_of(in_step_with(
        {{"SLURM_NTASKS", "64"}, {"SLURM_TASKS_PER_NODE", tasks}, {"SLURM_CPUS_ON_NODE", tasks}}));
  };
  EXPECT_EQ(with_tasks("8"), "--cpus-per-task=2");
  EXPECT_EQ(with_tasks("16"), "");
}

TEST(Requests, AStepWithACleanedEnvironmentIsNotTakenForItsJobsScript) {
  const Variables of_script{{"SLURM_CPUS_ON_NODE", "4"}, {"SLURM_JOB_CPUS_PER_NODE", "4"}};
  EXPECT_THAT(best_fix(decoding_on(kSlurmStep, {0}, of_script)).text,
              StartsWith("run srun with --cpus-per-task=2,"));
}

TEST(Requests, CpusThatTheStepHasAlreadyNeedOnlyBeUnbound) {
  const auto bound_to = [](const char* list) {
    return in_step_with({{"SLURM_CPUS_ON_NODE", "4"}, {"SLURM_CPU_BIND_LIST", list}});
  };
  EXPECT_EQ(flag_of(bound_to("0x0001")), "--cpu-bind=none");
  EXPECT_EQ(flag_of(bound_to("0")), "--cpu-bind=none");
  EXPECT_THAT(bound_to("0x000F").text, StartsWith("take out the taskset"));
}

TEST(Requests, WhateverAJobSetsItsVariablesToThereIsATask) {
  std::mt19937 random(17);
  const auto noise = [&] {
    std::string text(random() % 12, ' ');
    for (char& letter : text) letter = std::string_view("0019x(),-fF")[random() % 11];
    return text;
  };
  for (int round = 0; round < 2000; ++round) {
    ProcessFacts facts{.environment = {{"SLURM_CPUS_ON_NODE", "4"}}};
    for (const char* name :
         {"NTASKS", "TASKS_PER_NODE", "JOB_CPUS_PER_NODE", "CPU_BIND_LIST", "STEP_ID"})
      facts.environment[std::string("SLURM_") + name] = noise();
    const Allocation allocation = allocation_of(facts).value();
    ASSERT_GE(allocation.tasks, 1);
    ASSERT_LE(allocation.bound_cpus, 4 * facts.environment["SLURM_CPU_BIND_LIST"].size());
  }
}

Play throttled_in_pod(const std::string& throttled,
                      const std::vector<std::uint32_t>& cpus = {0, 1, 2, 3},
                      std::uint64_t quota_us = 50'000) {
  Play play = starved_trainer();
  place(play, kContainer, cpus);
  Play::each_step(4, [&](int t) {
    play.run(kWorker, t, t + 50);
    play.preempt(kWorker, t + 50, t + 100);
  });
  play.node = [=](NodeCounters& node, std::uint64_t s) {
    node.cpu_quotas[kPod] = {"pod/quota", false, quota_us + 10'000, 100'000};
    node.cpu_quotas[kContainer] = {"container/quota", false, quota_us, 100'000};
    node.cpu_quotas["/kubepods"] = {"all/quota", false, 1'600'000, 100'000};
    node.cpu_quotas[throttled].throttled = static_cast<Nanos>(s) * kSecond;
  };
  return play;
}

TEST(Requests, APodsQuotaIsItsContainersLimitAndRootRaisesThePodsFirst) {
  for (const std::string& throttled : {kPod, kContainer}) {
    const Fix fix = best_fix(throttled_in_pod(throttled));
    EXPECT_THAT(fix.text, StartsWith("set the container's resources.limits.cpu to 1300m"));
    EXPECT_EQ(fix.command, "echo '140000' > pod/quota && echo '130000' > container/quota");
  }
  EXPECT_EQ(flag_of(best_fix(throttled_in_pod(kContainer, {0}, 90'000))),
            "resources.limits.cpu=1000m");
}

TEST(Requests, OthersThanRootGetNoCommandAndNorDoesAJobThatHasEnded) {
  Report report = throttled_in_pod(kPod).report();
  const auto advice = [&] {
    return testing::PrintToString(report.jobs.at(0).verdict.causes.at(0).advice);
  };
  EXPECT_THAT(advice(), HasSubstr("echo"));
  report.leave_out_commands();
  EXPECT_THAT(advice(), testing::AllOf(HasSubstr("1300m"), testing::Not(HasSubstr("echo"))));

  Play ended = throttled_in_pod(kPod);
  ended.sample(kTrainer).exited = ended.sample(kWorker).exited = Play::at(4000);
  EXPECT_EQ(only_job(ended, 8).verdict.fixes.at(0).command, "");
}

Fix for_memory(const std::string& cgroup, const std::map<std::string, MemoryGroup>& limits) {
  Play play = starved_by(on_file(WaitKind::fault, kRemote));
  place(play, cgroup, {0});
  play.node = [&](NodeCounters& node, std::uint64_t s) {
    node.memory_groups = limits;
    MemoryGroup& own = node.memory_groups[cgroup];
    own.limit_hits = s;
    own.refaulted_bytes = own.thrashed_bytes = s * kMiB;
  };
  return best_fix(play);
}

TEST(Requests, MoreMemoryIsAskedOfTheSchedulerAndRootRaisesEveryLimitInTheWay) {
  const MemoryGroup step{.file = "step/limit", .limit = 100 * kMiB, .second_limit = 110 * kMiB};
  const auto in_job_with = [&](std::uint64_t mebibytes) {
    return for_memory(kSlurmStep,
                      {{kSlurmJob, {"job/limit", mebibytes * kMiB}}, {kSlurmStep, step}});
  };
  EXPECT_THAT(in_job_with(100).text, StartsWith("submit it with --mem=200M,"));
  EXPECT_THAT(in_job_with(150).text, StartsWith("give sbatch and srun --mem=200M,"));
  EXPECT_THAT(in_job_with(900).text, StartsWith("run srun with --mem=200M,"));
  EXPECT_EQ(in_job_with(100).command,
            "echo '200M' > job/limit && echo '210M' > step/memory.memsw.limit_in_bytes && "
            "echo '200M' > step/limit");
  EXPECT_EQ(flag_of(for_memory(kContainer, {{kContainer, step}})), "resources.limits.memory=200Mi");
  EXPECT_EQ(flag_of(for_memory("/job", {{"/job", step}})), "");
}

TEST(Requests, BothOfTheMemoryLimitsOfCgroupV2AreRaised) {
  const MemoryGroup step{.file = "s/memory.max", .limit = 100 * kMiB, .second_limit = 100 * kMiB};
  EXPECT_EQ(for_memory(kSlurmStep, {{kSlurmStep, step}}).command,
            "echo '200M' > s/memory.high && echo '200M' > s/memory.max");
}

TEST(Requests, NoMoreMemoryIsAskedForThanTheNodeHasForJobs) {
  const auto on_node = [](std::uint64_t mebibytes) {
    return flag_of(
        for_memory(kSlurmStep, {{kSlurmStep, {.limit = 100 * kMiB, .on_node = mebibytes * kMiB}}}));
  };
  EXPECT_EQ(on_node(200), "--mem=180M");
  EXPECT_EQ(on_node(110), "");
  const Fix fix = for_memory(
      kContainer, {{"/kubepods", {"all/limit", 200 * kMiB}}, {kContainer, {"limit", 100 * kMiB}}});
  EXPECT_EQ(fix.command, "echo '180M' > limit");
}

TEST(Requests, AGuaranteedPodIsToldToRaiseItsRequestToo) {
  const std::string guaranteed = "/kubepods" + kContainer.substr(19);
  EXPECT_THAT(for_memory(guaranteed, {{guaranteed, {"limit", 100 * kMiB}}}).text,
              HasSubstr("resources.limits.memory, and the request with it, to 200Mi"));
}

TEST(Requests, MoreWorkersComeWithALargerDevShmOnlyIfTheirBatchesWouldNotFit) {
  const auto with_batches_of = [](std::uint64_t mebibytes) {
    Play play = decoding_on(kContainer, {0, 1, 2, 3});
    play.finish_frame = [=](Frame& frame, int) {
      frame.node.shared_memory.emplace()[1] = {64 * kMiB, mebibytes * kMiB};
    };
    return best_fix(play).text;
  };
  EXPECT_EQ(with_batches_of(5), "set num_workers from 1 to 2: about 1.8 times as fast");
  EXPECT_THAT(with_batches_of(20), testing::AllOf(HasSubstr("raise /dev/shm from 64 MiB to 1 GiB"),
                                                  HasSubstr("emptyDir")));
}

}  // namespace
}  // namespace whystall
