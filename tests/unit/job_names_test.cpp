#include "frame/job_names.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "frame/matching.h"
#include "host/slurm_jobs.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using Variables = std::map<std::string, std::string>;

ProcessFacts slurm_task(int job, const std::string& step, const std::string& name,
                        Variables more = {}) {
  more["SLURM_JOB_NAME"] = name;
  return {
      .environment = std::move(more),
      .cgroups = {.memory = fmt::format("/slurm_node1/uid_1001/job_{}/step_{}/task_0", job, step)},
      .user = 1001,
      .user_name = "alice"};
}

ProcessFacts array_task(int job, int index) {
  return slurm_task(job, "0", "sweep",
                    {{"SLURM_ARRAY_JOB_ID", "1"}, {"SLURM_ARRAY_TASK_ID", std::to_string(index)}});
}

ProcessFacts pod_of(const std::string& space, const std::string& name,
                    std::optional<std::string> controller) {
  return {.cgroups = {.cpu = "/kubepods/pod" + std::string(32, 'a')},
          .pod = {space, name, "trainer", std::move(controller)}};
}

const std::map<std::string, ProcessFacts>& named_node() {
  const Variables mixed{{"SLURM_HET_SIZE", "2"},
                        {"SLURM_JOB_ID_HET_GROUP_0", "7"},
                        {"SLURM_JOB_NAME_HET_GROUP_0", "server"}};
  static const std::map<std::string, ProcessFacts> processes{
      {"task5", array_task(2, 5)},
      {"task6", array_task(1, 6)},  // the last task has the array's own number
      {"script", slurm_task(3, "batch", "resnet")},
      {"step", slurm_task(3, "0", "resnet")},
      {"again", slurm_task(4, "0", "resnet")},
      {"slashed", slurm_task(10, "0", "exp1/lr0.1")},
      {"sly", slurm_task(5, "0", "3")},
      {"dotted", slurm_task(6, "0", "3.sh")},
      {"het0", slurm_task(7, "0", "mixed", mixed)},
      {"het1", slurm_task(8, "0", "mixed", mixed)},
      {"child", slurm_task(9, "0", "k8s/vision/bert", mixed)},  // submitted from within job 7
      {"pod0", pod_of("vision", "bert-0-x7k2p", "bert")},
      {"pod1", pod_of("vision", "bert-1-q9z4m", "bert")},
      {"other", pod_of("speech", "bert", {})}};
  return processes;
}

std::string called(const std::string& name) {
  std::vector<std::string> found;
  for (const auto& [label, facts] : named_node()) {
    if (is_selected({.jobs = {name}}, 1, &facts)) found.push_back(label);
  }
  return fmt::format("{}", fmt::join(found, " "));
}

std::string chosen_for(const std::string& name) {
  NameChoice choice({name});
  for (const auto& [label, facts] : named_node())
    choice.consider(identify_job(facts).value(), part_of(facts));
  const auto exact = choice.exact_names();
  return exact ? exact->at(0) : exact.error().what;
}

TEST(JobNames, AreThoseOfSqueueAndKubectl) {
  for (const auto& [name, expected] : Variables{{"1", "task5 task6"},
                                                {"1_5", "task5"},
                                                {"1_6", "task6"},
                                                {"2", "task5"},
                                                {"slurm/1", "task6"},
                                                {"slurm/1_5", "task5"},
                                                {"1_5.0", "task5"},
                                                {"sweep", "task5 task6"},
                                                {"1_7", ""},
                                                {"1_", ""},
                                                {"3", "script step"},
                                                {"3.0", "step"},
                                                {"3.batch", "script"},
                                                {"3.1", ""},
                                                {"3.sh", "dotted"},
                                                {"7", "het0 het1"},
                                                {"7+0", "het0"},
                                                {"7+1", "het1"},
                                                {"7+1.0", "het1"},
                                                {"7+2", ""},
                                                {"vision/bert", "pod0 pod1"},
                                                {"k8s/vision/bert", "pod0 pod1"},
                                                {"speech/bert", "other"},
                                                {"bert-1-q9z4m", "pod1"},
                                                {"pod/bert-1-q9z4m", "pod1"},
                                                {"vision/bert-1-q9z4m", "pod1"},
                                                {"speech/bert-1-q9z4m", ""},
                                                {"", ""},
                                                {"vision/", ""}}) {
    EXPECT_EQ(called(name), expected) << name;
  }
}

TEST(JobNames, ALooseOneBecomesExactOrListsItsMatches) {
  EXPECT_EQ(chosen_for("sweep"), "1");
  EXPECT_EQ(chosen_for("mixed"), "7");
  EXPECT_EQ(chosen_for("server"), "7");
  EXPECT_EQ(chosen_for("bert-0-x7k2p"), "vision/bert-0-x7k2p");
  EXPECT_EQ(chosen_for("1"), "1");
  EXPECT_EQ(chosen_for("exp1/lr0.1"), "10");
  EXPECT_EQ(chosen_for("nothing"), "nothing");
  EXPECT_EQ(chosen_for("resnet"), "2 jobs are called 'resnet': 3 (of alice) and 4 (of alice)");
  EXPECT_EQ(chosen_for("job/bert"), "2 jobs are called 'job/bert': speech/bert and vision/bert");
}

TEST(JobNames, AJobHasItsNameOwnerAndAlias) {
  const auto told = [](const ProcessFacts& facts) {
    const JobIdentity job = identify_job(facts).value();
    return fmt::format("{} {} {} {}", job.id, job.name.value_or("-"), job.owner.value_or("-"),
                       job.alias.value_or("-"));
  };
  EXPECT_EQ(told(named_node().at("task5")), "slurm/2 sweep alice 1_5");
  EXPECT_EQ(told(named_node().at("het1")), "slurm/8 mixed alice 7+1");
  EXPECT_EQ(told(named_node().at("pod1")), "k8s/vision/bert bert vision -");
  ProcessFacts facts = slurm_task(3, "0", "resnet", {{"SLURM_JOB_USER", "bob"}});
  EXPECT_EQ(told(facts), "slurm/3 resnet alice -");
  facts.user_name.reset();
  EXPECT_EQ(told(facts), "slurm/3 resnet bob -");
  facts.environment.clear();
  EXPECT_EQ(told(facts), "slurm/3 - 1001 -");
}

TEST(JobNames, WhateverIsTypedAnExactNameStandsForItself) {
  RandomText random;
  const std::vector<std::string> samples{"1_5.0",    "slurm/7+1", "vision/bert",
                                         "pod/bert", "sweep",     "3"};
  for (int round = 0; round < 3000; ++round) {
    const std::string& sample = samples[random.below(samples.size())];
    const std::string name = round % 8 == 0 ? sample : random.damaged(sample);
    for (const auto& [label, facts] : named_node()) {
      const JobIdentity job = identify_job(facts).value();
      const auto exact = exact_name(name, job, part_of(facts));
      if (!exact) continue;
      EXPECT_EQ(exact_name(*exact, job, part_of(facts)), exact) << name;
    }
  }
}

TEST(JobNames, ACgroupThatAUserCanMakeNamesNoSchedulersJob) {
  for (const std::string& made :
       {std::string("slurm/job_7"), "kubepods/pod" + std::string(32, 'a')}) {
    EXPECT_TRUE(identify_job({.cgroups = {.unified = "/" + made}}));
    EXPECT_FALSE(identify_job(
        {.cgroups = {.unified = "/user.slice/user-1001.slice/user@1001.service/" + made}}));
  }
}

TEST(SlurmJobs, ACleanedEnvironmentGetsItsJobFromItsAncestorsAndOnlyRootVouches) {
  using namespace std::string_literals;
  for (const int daemons_user : {0, 1001}) {
    const ScratchTree proc;
    const auto add = [&](Pid pid, Pid parent, int user, const std::string& command,
                         const std::string& variables) {
      proc.write(fmt::format("{}/status", pid),
                 fmt::format("PPid:\t{}\nUid:\t{}\t0\n", parent, user));
      proc.write(fmt::format("{}/cmdline", pid), command);
      proc.write(fmt::format("{}/environ", pid), variables);
    };
    add(10, 1, daemons_user, "slurmstepd: [42.batch]\0\0"s, "");
    add(11, 10, 1001, "bash\0job.sh\0"s,
        "SLURM_JOB_ID=99\0SLURM_JOB_NAME=resnet\0SLURM_PROCID=3\0"s);
    add(12, 11, 1001, "python\0train.py\0"s, "");
    const HostDirectories directories{.proc = proc.path("")};
    InvocationReader invocations(directories, "");
    ProcessFacts facts{
        .cgroups = {.unified = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_batch/user"}};
    SlurmJobs(directories).complete(12, facts, invocations);
    const JobIdentity job = identify_job(facts).value();
    EXPECT_EQ(job.id, daemons_user == 0 ? "slurm/42" : "slurm/99");
    EXPECT_EQ(is_vouched_for(job, facts), daemons_user == 0);
    EXPECT_EQ(job.name, "resnet");
    EXPECT_FALSE(rank_number(facts));
  }
}

}  // namespace
}  // namespace whystall
