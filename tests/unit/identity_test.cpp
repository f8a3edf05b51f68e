#include "frame/identity.h"

#include <gtest/gtest.h>

#include "host/pods.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

const std::string container(64, 'c');
const std::string uid = "0a1b2c3d-1111-2222-3333-444455556666";
const std::string slice_uid = "0a1b2c3d_1111_2222_3333_444455556666";

ProcessFacts in_cgroup(const std::string& path,
                       std::map<std::string, std::string> environment = {}) {
  return {.environment = std::move(environment), .cgroups = {.cpu = path}};
}

std::string id_of(const ProcessFacts& facts) {
  return identify_job(facts).value_or(JobIdentity{}).id;
}

TEST(Identity, KnowsEverySlurmLayout) {
  for (const char* path :
       {"/slurm/uid_1000/job_4711/step_0/task_3", "/slurm_node7/uid_1000/job_4711/step_batch",
        "/system.slice/slurmstepd.scope/job_4711/step_0/user/task_special",
        "/system.slice/node7_slurmstepd.scope/job_4711/step_extern/user"}) {
    EXPECT_EQ(id_of(in_cgroup(path)), "slurm/4711") << path;
  }
  EXPECT_EQ(id_of(in_cgroup("/user.slice/job_4711")), "");
}

TEST(Identity, InventsNoJobNumberFromASlurmUniqueId) {
  const std::string path = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0";
  EXPECT_EQ(id_of(in_cgroup(path)), "slurm/sEKNKTV3WPV500");
  EXPECT_EQ(identify_job(in_cgroup(path)).value_or(JobIdentity{}).hpc_job, "");
  EXPECT_EQ(id_of(in_cgroup(path, {{"SLURM_JOB_ID", "99"}})), "slurm/99");
}

TEST(Identity, TrustsTheCgroupOverTheJobsOwnEnvironment) {
  EXPECT_EQ(id_of(in_cgroup("/slurm/uid_1/job_5", {{"SLURM_JOB_ID", "6"}})), "slurm/5");
}

TEST(Identity, KnowsEveryKubernetesLayout) {
  for (const std::string& path : {
           "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + slice_uid +
               ".slice/cri-containerd-" + container + ".scope",
           "/kubepods.slice/kubepods-pod" + slice_uid + ".slice/crio-" + container +
               ".scope/container",
           "/kubepods/besteffort/pod" + uid + "/" + container,
           "/system.slice/containerd.service/kubepods-pod" + slice_uid +
               ".slice:cri-containerd:" + container,
       }) {
    const CgroupIdentity found = identify_cgroups({.unified = path});
    EXPECT_EQ(found.pod_uid, uid) << path;
    EXPECT_EQ(found.container_id, container) << path;
  }
}

TEST(Identity, PodsOfOneJobShareItsId) {
  const auto pod = [](std::map<std::string, std::string> environment, std::string key = {}) {
    ProcessFacts facts = in_cgroup("/kubepods/pod" + uid, std::move(environment));
    facts.pod = {"ml", "llm-worker-3", "main"};
    facts.job_key = std::move(key);
    return id_of(facts);
  };
  EXPECT_EQ(pod({{"TORCHELASTIC_RUN_ID", "run7"}}, "named"), "k8s/ml/named");
  EXPECT_EQ(pod({{"TORCHELASTIC_RUN_ID", "run7"}, {"MASTER_ADDR", "llm-0"}}), "k8s/ml/run7");
  EXPECT_EQ(pod({{"TORCHELASTIC_RUN_ID", "none"}, {"MASTER_ADDR", "llm-0"}}), "k8s/ml/llm-0");
  EXPECT_EQ(pod({{"MASTER_ADDR", "127.0.0.1"}}), "k8s/ml/llm-worker-3");
}

TEST(Identity, KnowsContainers) {
  for (const std::string& path :
       {"/docker/" + container, "/system.slice/docker-" + container + ".scope",
        "/machine.slice/libpod-" + container + ".scope"}) {
    EXPECT_EQ(id_of(in_cgroup(path)), "container/cccccccccccc");
  }
  EXPECT_EQ(id_of(in_cgroup("/machine.slice/libpod-conmon-" + container + ".scope")), "");
}

TEST(Identity, PrefersTorchsRankToSlurms) {
  EXPECT_EQ(rank_number(in_cgroup("/", {{"RANK", "9"}, {"SLURM_PROCID", "1"}})), 9U);
  EXPECT_EQ(rank_number(in_cgroup("/", {{"RANK", "x"}})), std::nullopt);
}

TEST(Identity, DamagedPathsYieldOnlyWellFormedIds) {
  RandomText random;
  const std::string sample = "/slurm/job_47/kubepods-pod" + slice_uid + ".slice/crio-" + container;
  for (int i = 0; i < 3000; ++i) {
    const CgroupIdentity found = identify_cgroups({.cpu = random.damaged(sample)});
    ASSERT_EQ(found.slurm_job.find_first_not_of("0123456789"), std::string::npos);
    ASSERT_EQ(found.pod_uid.find_first_not_of("0123456789abcdef-"), std::string::npos);
    ASSERT_EQ(found.container_id.size() % 64, 0U);
  }
}

TEST(Pods, AreNamedFromTheKubeletsLogs) {
  const ScratchTree tree;
  tree.write("pods/ml_llm-0_" + uid + "/main/0.log", "");
  tree.write("containers/llm-0_ml_side-car-" + std::string(64, 'd') + ".log", "");
  tree.write("containers/llm-0_ml_my-main-" + container.substr(0, 40) + ".log", "");
  const HostDirectories directories{.pod_logs = tree.path("")};
  EXPECT_EQ(find_pod({.pod_uid = uid, .container_id = container}, directories),
            (Pod{"ml", "llm-0", "my-main"}));
  EXPECT_EQ(find_pod({.pod_uid = "other"}, directories), Pod{});
}

}  // namespace
}  // namespace whystall
