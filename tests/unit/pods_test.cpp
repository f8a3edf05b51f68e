#include "host/pods.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "host/bolt_file.h"
#include "host/pod_labels.h"
#include "support/bolt_writer.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

class LabelledPods : public testing::Test {
 protected:
  static constexpr const char* kJob = "batch.kubernetes.io/job-name";
  static constexpr const char* kIndex = "batch.kubernetes.io/job-completion-index";
  static constexpr const char* kJobSet = "jobset.sigs.k8s.io/jobset-name";
  static constexpr const char* kJobsInSet = "jobset.sigs.k8s.io/global-replicas";
  static constexpr const char* kKubeflow = "training.kubeflow.org/job-name";

  LabelledPods() { tree.write("log/pods/ml_llm-3-x7k2p_" + uid + "/trainer/0.log", ""); }

  Pod found(const std::string& id) const {
    return find_pod({.pod_uid = uid, .container_id = id}, directories);
  }

  // Among so many others that the tree has branches.
  std::string containerd_with(const PodLabels& labels) const {
    BoltBucket top;
    auto& containers = top.buckets["v1"].buckets["k8s.io"].buckets["containers"].buckets;
    for (int other = 0; other < 40; ++other)
      containers[std::to_string(other * 7) + "f"].buckets["labels"].values = {{kJob, "other"}};
    containers[sandbox].buckets["labels"].values = labels;
    containers[sandbox].buckets["extensions"].values["io.cri-containerd.sandbox.metadata"] = "{}";
    containers[container].buckets["labels"].values = {{kJob, "of-its-image"}};
    containers[container].buckets["extensions"].values["io.cri-containerd.container.metadata"] =
        R"({"Name":"\"SandboxID\":\"0f","SandboxID":")" + sandbox + R"(","Config":")" +
        std::string(9000, 'x') + "\"}";
    return BoltWriter().file_of(top);
  }

  Pod under_containerd(const PodLabels& labels) const {
    tree.write(database, containerd_with(labels));
    return found(container);
  }

  // Of a process in that pod.
  ProcessFacts process(const PodLabels& labels, const PodLabels& variables = {}) const {
    return {.environment = variables,
            .cgroups = {.cpu = "/kubepods/pod" + uid + "/" + container},
            .pod = under_containerd(labels)};
  }

  const ScratchTree tree;
  const std::string uid = "0a1b2c3d-1111-2222-3333-444455556666";
  const std::string container = std::string(64, '1');
  const std::string sandbox = std::string(64, 'e');
  const std::string database = "containerd/io.containerd.metadata.v1.bolt/meta.db";
  const HostDirectories directories{.pod_logs = tree.path("log"),
                                    .containerd = tree.path("containerd"),
                                    .cri_o = tree.path("cri-o"),
                                    .own_pod = tree.path("own")};
};

TEST_F(LabelledPods, TheOutermostControllerNamesTheJob) {
  EXPECT_EQ(under_containerd({{kJob, "llm"}}).controller, "llm");
  EXPECT_EQ(found(sandbox).controller, "llm");
  EXPECT_EQ(under_containerd({{kJob, "llm-workers-0"}, {kJobSet, "llm"}}).controller, "llm");
  EXPECT_EQ(under_containerd({{kJob, "llm-launcher"}, {kKubeflow, "llm"}}).controller, "llm");
}

TEST_F(LabelledPods, NothingIsGuessedFromANameOrTakenFromAnImage) {
  EXPECT_EQ(found(container), (Pod{"ml", "llm-3-x7k2p", ""}));
  EXPECT_EQ(under_containerd({{"app", "llm"}, {"job-name", "llm"}}),
            (Pod{"ml", "llm-3-x7k2p", ""}));
}

TEST_F(LabelledPods, AnIndexIsARankWhereNoOtherPodHasItAndNoLauncherGivesOne) {
  const ProcessFacts indexed = process({{kJob, "llm"}, {kIndex, "3"}});
  EXPECT_EQ(rank_number(indexed), 3);
  EXPECT_FALSE(is_launched_as_rank(indexed));
  EXPECT_EQ(rank_number(process({{kJob, "llm"}, {kIndex, "3"}}, {{"RANK", "25"}})), 25);
  EXPECT_EQ(rank_number(process({{kJobSet, "llm"}, {kJobsInSet, "1"}, {kIndex, "3"}})), 3);
  EXPECT_FALSE(rank_number(process({{kJobSet, "llm"}, {kJobsInSet, "2"}, {kIndex, "3"}})));
}

TEST_F(LabelledPods, ALauncherThatKeepsToItsPodMakesAJobOfItsOwn) {
  const auto id_with = [&](const PodLabels& variables) {
    return identify_job(process({{kJob, "llm"}}, variables)).value().id;
  };
  const auto torchrun = [&](const char* run, const char* master, const char* world) {
    return id_with({{"TORCHELASTIC_RUN_ID", run},
                    {"MASTER_ADDR", master},
                    {"WORLD_SIZE", world},
                    {"LOCAL_WORLD_SIZE", "8"}});
  };
  EXPECT_EQ(id_with({}), "k8s/ml/llm");
  EXPECT_EQ(torchrun("none", "llm-0.llm", "16"), "k8s/ml/llm");
  EXPECT_EQ(torchrun("none", "llm-0.llm", "8"), "k8s/ml/llm");  // elastic, and down to one pod
  EXPECT_EQ(torchrun(uid.c_str(), "llm-0.llm", "16"), "k8s/ml/llm");
  EXPECT_EQ(torchrun(uid.c_str(), "llm-3", "8"), "k8s/ml/llm-3-x7k2p");  // --standalone
  EXPECT_EQ(torchrun("none", "127.0.0.1", "8"), "k8s/ml/llm-3-x7k2p");
  EXPECT_EQ(id_with({{"JAX_COORDINATOR_ADDRESS", "localhost:1234"}}), "k8s/ml/llm-3-x7k2p");
  EXPECT_EQ(id_with({{"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "8"}}),
            "k8s/ml/llm-3-x7k2p");
  EXPECT_EQ(id_with({{"MASTER_ADDR", "localhost"}, {"RANK", "0"}, {"WORLD_SIZE", "1"}}),
            "k8s/ml/llm-3-x7k2p");
  // The master of a PyTorchJob may be told to look for itself on loopback.
  EXPECT_EQ(id_with({{"MASTER_ADDR", "localhost"}, {"RANK", "0"}, {"WORLD_SIZE", "4"}}),
            "k8s/ml/llm");
}

TEST_F(LabelledPods, CriOHasTheLabelsInTheSandboxsSpecification) {
  using nlohmann::json;
  const auto write = [&](const std::string& id, const char* key, const std::string& value) {
    json spec;
    spec["annotations"][key] = value;
    tree.write("cri-o/" + id + "/userdata/config.json", spec.dump());
  };
  write(container, "io.kubernetes.cri-o.SandboxID", sandbox);
  write(sandbox, "io.kubernetes.cri-o.Labels", json(PodLabels{{kJob, "llm"}}).dump());
  EXPECT_EQ(found(container).controller, "llm");
  write(sandbox, "io.kubernetes.cri-o.Labels", "[1");
  EXPECT_FALSE(found(container).controller);
}

TEST_F(LabelledPods, ASidecarsLabelsAreOfItsOwnPodAlone) {
  tree.write("own/labels", "app=\"\"\n" + std::string(kJob) + "=\"llm\"");
  tree.write("own/uid", uid);
  EXPECT_EQ(found(container).controller, "llm");
  tree.write("own/uid", "another");
  EXPECT_FALSE(found(container).controller);
}

TEST_F(LabelledPods, ADatabaseGivesWholeBucketsAndOnlyThose) {
  BoltBucket top;
  for (int key = 0; key < 100; ++key) {
    top.buckets["b" + std::to_string(key)].values["own"] = std::to_string(key);
    top.buckets["all"].values[std::to_string(key)] = std::string(static_cast<size_t>(key), 'v');
  }
  top.buckets["all"].buckets["inner"];
  tree.write("db", BoltWriter().file_of(top));
  for (const auto& [name, bucket] : top.buckets)
    EXPECT_EQ(read_bolt_bucket(tree.path("db"), {name}), bucket.values);
  for (const char* absent : {"", "a", "b", "b55x", "z"})
    EXPECT_FALSE(read_bolt_bucket(tree.path("db"), {absent}));
  EXPECT_FALSE(read_bolt_bucket(tree.path("db"), {"all", "7"}));
}

TEST_F(LabelledPods, ADamagedDatabaseDoesNoHarm) {
  const std::string sound = containerd_with({{kJob, "llm"}});
  RandomText random;
  int named = 0;
  for (int round = 0; round < 300; ++round) {
    std::string file = sound;
    for (int edit = 0; edit < 200; ++edit)
      file[random.below(file.size())] = static_cast<char>(random.below(256));
    tree.write(database, round % 10 == 0 ? file.substr(0, random.below(file.size())) : file);
    const Pod pod = found(container);
    EXPECT_EQ(pod.name, "llm-3-x7k2p");
    named += pod.controller == "llm" ? 1 : 0;
  }
  EXPECT_GT(named, 0);
  EXPECT_LT(named, 270);
}

}  // namespace
}  // namespace whystall
