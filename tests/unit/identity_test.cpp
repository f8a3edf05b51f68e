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

std::string pod(std::map<std::string, std::string> environment, std::string key = {}) {
  ProcessFacts facts = in_cgroup("/kubepods/pod" + uid, std::move(environment));
  facts.pod = {"ml", "llm-worker-3", "main"};
  facts.job_key = std::move(key);
  return id_of(facts);
}

std::string torchrun_pod(const std::string& run, const std::string& master) {
  return pod({{"TORCHELASTIC_RUN_ID", run}, {"MASTER_ADDR", master}});
}

TEST(Identity, PodsOfOneJobShareItsId) {
  EXPECT_EQ(pod({{"TORCHELASTIC_RUN_ID", "run7"}}, "named"), "k8s/ml/named");
  EXPECT_EQ(pod({{"TORCHELASTIC_RUN_ID", "run7"}}), "k8s/ml/run7");
  EXPECT_EQ(torchrun_pod("none", "llm-0"), "k8s/ml/llm-0");
  EXPECT_EQ(torchrun_pod("run7", "127.0.0.1"), "k8s/ml/llm-worker-3");
}

TEST(Identity, JobsWithACopiedRunIdDiffer) {
  EXPECT_EQ(torchrun_pod("run7", "llm-0"), "k8s/ml/run7@llm-0");
  for (const auto& [one, other] : {std::pair{"exp-1", "exp-2"},
                                   {"10.0.0.1", "10.0.0.2"},
                                   {"exp-1.ml.svc", "exp-2.ml.svc"},
                                   {"a-0.workers", "b-0.workers"},
                                   {"worker-0.a", "worker-0.b"}}) {
    EXPECT_NE(torchrun_pod("run7", one), torchrun_pod("run7", other)) << one;
  }
}

TEST(Identity, AnElasticJobKeepsItsIdUnderANewMaster) {
  for (const char* master : {"llm-0.workers", "llm-12.workers.ml.svc.cluster.local"}) {
    EXPECT_EQ(torchrun_pod("run7", master), "k8s/ml/run7@llm.workers");
    EXPECT_EQ(torchrun_pod(uid, master), "k8s/ml/" + uid);
  }
}

TEST(Identity, KnowsJax) {
  EXPECT_EQ(pod({{"JAX_COORDINATOR_ADDRESS", "llm-node-0-0.llm:29500"}}),
            "k8s/ml/llm-node-0-0.llm");
  for (const char* address : {"localhost:1234", "[::1]:1234"})
    EXPECT_EQ(pod({{"JAX_COORDINATOR_ADDRESS", address}}), "k8s/ml/llm-worker-3");
  const auto rank = in_cgroup("/", {{"JAX_COORDINATOR_ADDRESS", "n0:99"}, {"JAX_PROCESS_ID", "2"}});
  EXPECT_EQ(id_of(rank), "jax/n0:99");
  EXPECT_EQ(rank_number(rank), 2U);
  EXPECT_TRUE(is_launched_as_rank(rank));
  EXPECT_EQ(id_of(in_cgroup("/", {{"JAX_COORDINATOR_ADDRESS", "n0:99"}})), "");
}

TEST(Identity, KnowsMpi) {
  std::map<std::string, std::string> five{{"PMIX_NAMESPACE", "prterun-launcher-7@1"},
                                          {"OMPI_COMM_WORLD_RANK", "9"},
                                          {"OMPI_COMM_WORLD_SIZE", "16"},
                                          {"OMPI_COMM_WORLD_LOCAL_SIZE", "8"}};
  EXPECT_EQ(id_of(in_cgroup("/", five)), "mpi/prterun-launcher-7@1");
  EXPECT_EQ(pod(five), "k8s/ml/prterun-launcher-7@1");
  five["OMPI_COMM_WORLD_SIZE"] = "8";
  EXPECT_EQ(pod(five), "k8s/ml/llm-worker-3");
  EXPECT_EQ(id_of(in_cgroup("/", {{"PMIX_NAMESPACE", "65537"},
                                  {"PMIX_RANK", "0"},
                                  {"OMPI_MCA_orte_hnp_uri", "65536.0;tcp://10.0.0.1,10.1.0.1:4"}})),
            "mpi/65537@10.0.0.1");
  EXPECT_EQ(id_of(in_cgroup("/", {{"PMI_JOBID", "42.3"}, {"PMI_RANK", "0"}})), "mpi/42.3");
}

TEST(Identity, TakesTheRankFromTheInnermostLauncher) {
  EXPECT_EQ(rank_number(in_cgroup("/", {{"RANK", "9"}, {"OMPI_COMM_WORLD_RANK", "1"}})), 9U);
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    EXPECT_EQ(rank_number(in_cgroup("/", {{variable, "9"}, {"SLURM_PROCID", "1"}})), 9U);
    EXPECT_TRUE(is_launched_as_rank(in_cgroup("/", {{variable, "9"}})));
  }
  const auto task = in_cgroup("/", {{"PMIX_RANK", "0"}, {"SLURM_PROCID", "1"}});
  EXPECT_EQ(rank_number(task), 1U);
  EXPECT_FALSE(is_launched_as_rank(task));
}

TEST(Identity, KeepsNoKeyOfALauncher) {
  EXPECT_TRUE(is_identity_variable("PMIX_NAMESPACE"));
  for (const char* name : {"OMPI_MCA_orte_precondition_transports", "PMI_SHARED_SECRET", "PMI_"})
    EXPECT_FALSE(is_identity_variable(name));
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
