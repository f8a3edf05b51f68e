#include "host/limits.h"

#include <unistd.h>

#include <gmock/gmock.h>

#include "support/fixtures.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::Key;
using testing::Optional;
using testing::UnorderedElementsAre;

class Limits : public testing::Test {
 protected:
  MountEntry mount(const std::string& at, std::string type, std::string options = {}) const {
    return {0, "/", tree.path(at), std::move(type), "cgroup", std::move(options)};
  }
  static NodeCounters read(const std::vector<MountEntry>& mounts) {
    NodeCounters node;
    read_limits(CgroupLayout::from_mounts(mounts, {}), {{"/pod/job", "/pod/job", "/pod/job", ""}},
                node);
    return node;
  }

  ScratchTree tree;
  std::uint64_t page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
};

TEST_F(Limits, AreFoundInAncestorsOnV2) {
  tree.write("v2/pod/cpu.max", "30000 100000\n");
  tree.write("v2/pod/cpu.stat",
             "usage_usec 1\nnr_periods 10\nnr_throttled 9\nthrottled_usec 700\n");
  tree.write("v2/pod/io.max", "259:0 rbps=max wbps=5000 riops=80 wiops=max\n");
  tree.write("v2/pod/job/cpu.max", "max 100000\n");
  tree.write("v2/pod/job/memory.max", "2000\n");
  tree.write("v2/pod/job/memory.high", "1000\n");
  tree.write("v2/pod/job/memory.events.local", "low 0\nhigh 4\nmax 1\n");
  tree.write("v2/pod/job/memory.stat", "workingset_refault_file 3\nworkingset_activate_file 2\n");
  NodeCounters node = read({mount("v2", "cgroup2")});

  ASSERT_THAT(node.cpu_quotas, ElementsAre(Key("/pod")));
  EXPECT_EQ(node.cpu_quotas["/pod"].period_us, 100000U);
  EXPECT_EQ(node.cpu_quotas["/pod"].throttled, 700000);
  const MemoryGroup& memory = node.memory_groups["/pod/job"];
  EXPECT_EQ(memory.file, tree.path("v2/pod/job/memory.high"));
  EXPECT_THAT(memory.second_limit, Optional(2000));
  EXPECT_EQ(memory.limit_hits, 5U);
  EXPECT_EQ(memory.refaulted_bytes, 3 * page);
  ASSERT_EQ(node.io_limits.size(), 2U);
  EXPECT_EQ(node.io_limits[0].per_second, 80U);
  EXPECT_TRUE(node.io_limits[1].writes && node.io_limits[1].in_bytes);
}

TEST_F(Limits, ComeFromV1OnAHybridHost) {
  tree.write("cpu/pod/job/cpu.cfs_quota_us", "50000\n");
  tree.write("cpu/pod/job/cpu.cfs_period_us", "100000\n");
  tree.write("cpu/pod/job/cpu.stat", "nr_periods 10\nnr_throttled 9\nthrottled_time 700\n");
  tree.write("cpu/pod/cpu.cfs_quota_us", "-1\n");
  tree.write("memory/pod/job/memory.limit_in_bytes", "9223372036854771712\n");
  tree.write("memory/pod/job/memory.stat", "total_workingset_refault_file 1\n");
  tree.write("blkio/pod/job/blkio.throttle.read_iops_device", "7:0 80\n");
  tree.write("blkio/pod/blkio.throttle.read_iops_device", "7:0 5\n");
  NodeCounters node =
      read({mount("unified", "cgroup2"), mount("cpuset", "cgroup", "rw,cpuset"),
            mount("cpu", "cgroup", "rw,cpu,cpuacct"), mount("memory", "cgroup", "rw,memory"),
            mount("blkio", "cgroup", "rw,blkio")});

  ASSERT_THAT(node.cpu_quotas, ElementsAre(Key("/pod/job")));
  EXPECT_EQ(node.cpu_quotas["/pod/job"].throttled, 700);
  EXPECT_EQ(node.memory_groups["/pod/job"].limit, 0U);
  EXPECT_EQ(node.memory_groups["/pod/job"].refaulted_bytes, page);
  ASSERT_EQ(node.io_limits.size(), 1U);
  EXPECT_EQ(node.io_limits[0].per_second, 80U);
}

TEST_F(Limits, AFullGroupThatRereadsHitsALimitWithSwapThatIsNotCounted) {
  tree.write("memory/pod/job/memory.limit_in_bytes", "58720256\n");
  tree.write("memory/pod/job/memory.memsw.limit_in_bytes", "58720256\n");
  tree.write("memory/pod/job/memory.failcnt", "0\n");
  tree.write("memory/pod/job/memory.stat", "total_workingset_refault_file 900\n");
  const auto hits = [&](const std::string& used, const std::string& counted) {
    tree.write("memory/pod/job/memory.memsw.usage_in_bytes", used);
    tree.write("memory/pod/job/memory.memsw.failcnt", counted);
    return read({mount("memory", "cgroup", "rw,memory")}).memory_groups["/pod/job"].limit_hits;
  };
  EXPECT_EQ(hits("58519552\n", "0\n"), 900U);
  EXPECT_EQ(hits("58519552\n", "7\n"), 7U);
  EXPECT_EQ(hits("50000000\n", "0\n"), 0U);
}

TEST_F(Limits, MembersAreFoundByEitherKindOfPath) {
  tree.write("v2/pod/cgroup.procs", "1\n");
  tree.write("v2/pod/job/cgroup.procs", "2\n3\n");
  const CgroupLayout layout = CgroupLayout::from_mounts({mount("v2", "cgroup2")}, {});
  EXPECT_THAT(layout.members("/pod"), Optional(UnorderedElementsAre(1, 2, 3)));
  EXPECT_THAT(layout.members(tree.path("v2/pod/job")), Optional(ElementsAre(2, 3)));
  EXPECT_EQ(layout.members("/missing"), std::nullopt);
}

TEST_F(Limits, NoNameLeadsOutOfAHierarchy) {
  using namespace std::string_literals;
  tree.write("cgroup.procs", "9\n");
  tree.write("out/cgroup.procs", "9\n");
  tree.write("v2/pod/cgroup.procs", "1\n");
  std::filesystem::create_symlink("../out", tree.path("v2/link"));
  std::filesystem::create_symlink("../cgroup.procs", tree.path("v2/cgroup.procs"));
  const CgroupLayout layout = CgroupLayout::from_mounts({mount("v2", "cgroup2")}, {});
  for (const std::string& top : {""s, tree.path("v2")}) {
    for (const std::string& name : {"/.."s, "/pod/../../out"s, "/..\0"s, "/pod\0x"s, "/link"s,
                                    "/link/../pod"s, "/../v2/pod"s, "/pod/cgroup.procs"s})
      EXPECT_EQ(layout.members(top + name), std::nullopt) << top + name;
    for (const char* name : {"/", "//pod/.", "/pod/../pod/"})
      EXPECT_THAT(layout.members(top + name), Optional(ElementsAre(1))) << top + name;
  }
}

TEST(Hierarchy, DoesNotReachOutsideItsMount) {
  const Hierarchy hierarchy{"/cg", "/docker/x", false};
  EXPECT_EQ(hierarchy.directory_of("/docker/x/job"), "/cg/job");
  EXPECT_EQ(hierarchy.directory_of("/docker/y"), std::nullopt);
  EXPECT_EQ((Hierarchy{"/cg", "/", true}.directory_of("/../sibling")), std::nullopt);
}

}  // namespace
}  // namespace whystall
