#include <sys/stat.h>

#include <gmock/gmock.h>

#include "base/text.h"
#include "host/cgroups.h"
#include "host/cpus.h"
#include "host/disks.h"
#include "host/invocation.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::Key;
using testing::Pair;

constexpr const char* kMountinfo =
    "30 1 259:301 /sub /bind rw - ext4 /dev/nvme0n1p1 rw\n"
    "31 1 259:301 / /my\\040data rw shared:1 master:2 - ext4 /dev/nvme0n1p1 rw\n"
    "32 1 0:50 / /lustre rw - lustre 10.0.0.1@o2ib:/fs rw,flock\n"
    "33 1 0:51 / /pool rw - btrfs /dev/nvme0n1p1 rw\n"
    "34 1 0:52 / /gpfs rw - gpfs /dev/gpfs0 rw\n"
    "not a mount\n"
    "35 1 0:53 / /nameless rw - tmpfs  rw\n";

class Sysfs : public testing::Test {
 protected:
  Sysfs() {
    tree.write("sys/devices/nvme0n1/dev", "259:300\n");
    tree.write("sys/devices/nvme0n1/inflight", "       3        1\n");
    tree.write("sys/devices/nvme0n1/nvme0n1p1/dev", "259:301\n");
    tree.write("sys/devices/nvme0n1/nvme0n1p1/partition", "1\n");
    link("sys/dev/block/259:300", "nvme0n1");
    link("sys/dev/block/259:301", "nvme0n1/nvme0n1p1");
    link("sys/class/block/nvme0n1p1", "nvme0n1/nvme0n1p1");
  }
  void link(const std::string& name, const std::string& device) const {
    std::filesystem::create_directories(std::filesystem::path(tree.path(name)).parent_path());
    std::filesystem::create_directory_symlink(tree.path("sys/devices/" + device), tree.path(name));
  }

  ScratchTree tree;
  HostDirectories directories{tree.path("proc"), tree.path("sys")};
};

TEST_F(Sysfs, AMountLeadsToItsWholeDiskOrToNone) {
  const auto mounts = parse_mountinfo(kMountinfo);
  const DeviceId disk = device_id(259, 300);
  EXPECT_EQ(mounts.size(), 6U);
  EXPECT_EQ(find_mount(mounts, device_id(259, 301), directories),
            (Mount{"/my data", "ext4", disk}));
  EXPECT_EQ(find_mount(mounts, device_id(0, 51), directories), (Mount{"/pool", "btrfs", disk}));
  EXPECT_EQ(find_mount(mounts, device_id(0, 50), directories),
            (Mount{"/lustre", "lustre", 0, true, {}, "fs"}));
  EXPECT_EQ(find_mount(mounts, device_id(0, 52), directories), (Mount{"/gpfs", "gpfs", 0}));
  EXPECT_EQ(find_mount(mounts, device_id(0, 99), directories), std::nullopt);
}

TEST_F(Sysfs, DisksLeaveOutPartitions) {
  tree.write("proc/diskstats",
             " 259 300 nvme0n1 5 0 40 1 0 0 0 0 4 1500 9 0 0 0 0 0 0\n"
             " 259 301 nvme0n1p1 5 0 40 1 0 0 0 0 4 1500 9 0 0 0 0 0 0\n");
  const auto disks = DiskReader(directories).read(0);
  ASSERT_THAT(disks, ElementsAre(Key(device_id(259, 300))));
  const DiskCounters& disk = disks.begin()->second;
  EXPECT_EQ(disk.name, "nvme0n1");
  EXPECT_EQ(disk.busy, 1500 * kMillisecond);
  EXPECT_EQ(disk.reads_in_flight, 3U);
  EXPECT_EQ(disk.writes_in_flight, 1U);
}

TEST_F(Sysfs, AVolumeHasItsMapperNameAndAPathCountsForItsNamespace) {
  tree.write("sys/dev/block/253:0/dm/name", "vg-data\n");
  tree.write("sys/dev/block/253:0/slaves/nvme3n1/dev", "259:9\n");
  tree.write("proc/diskstats",
             " 253 0 dm-0 5 0 40 1 0 0 0 0 0 100 9\n"
             " 259 8 nvme3c12n1 5 0 40 1 0 0 0 0 0 700 9\n"
             " 259 9 nvme3n1 0 0 0 0 0 0 0 0 0 0 0\n");
  const auto disks = DiskReader(directories).read(0);
  ASSERT_THAT(disks, ElementsAre(Key(device_id(253, 0)), Key(device_id(259, 9))));
  EXPECT_EQ(disks.begin()->second.name, "vg-data");
  EXPECT_THAT(disks.begin()->second.members, ElementsAre(device_id(259, 9)));
  EXPECT_EQ(disks.rbegin()->second.busy, 700 * kMillisecond);
}

TEST(Cpus, BusyTimeIsWhatWasNotIdle) {
  EXPECT_THAT(parse_cpu_busy("cpu  9 9 9 9 9\ncpu0 1 0 1 300 100 0\ncpu7 1 0 1 0 0\nintr 5\n",
                             10 * kSecond),
              ElementsAre(Pair(0, 6 * kSecond), Pair(7, 10 * kSecond)));
}

TEST(ProcessCgroups, AreReadOnEveryKindOfHost) {
  EXPECT_EQ(parse_process_cgroups("0::/a:b\n"), (CgroupPaths{"/a:b", "/a:b", "/a:b", "/a:b"}));
  EXPECT_EQ(parse_process_cgroups("5:cpuset:/s\n4:cpu,cpuacct:/c\n3:memory:/m\n0::/u\n"),
            (CgroupPaths{"/c", "/m", "/u", "/u"}));
  EXPECT_EQ(parse_process_cgroups("3:blkio:/b\n"), (CgroupPaths{"", "", "/b", ""}));
}

TEST_F(Sysfs, TheHostsCgroupsAreFoundFromInsideANamespace) {
  tree.write("cgroup/pods/a/agent/cgroup.procs", "1\n");
  tree.write("cgroup/pods/b/agent/cgroup.procs", std::to_string(::getpid()) + "\n");
  tree.write("cgroup/pods/b/trainer/cgroup.procs", "0\n7\n");
  tree.write("proc/7/cgroup", "0::/../trainer\n");
  const CgroupLayout layout = CgroupLayout::from_mounts(
      {{0, "/../../..", tree.path("cgroup"), "cgroup2", "cgroup", "rw"}}, directories, "0::/\n");
  EXPECT_EQ(layout.of_process(7, directories).cpu, "/pods/b/trainer");
  EXPECT_EQ(layout.members("/pods/b/trainer"), std::vector<Pid>{7});
  EXPECT_EQ(layout.members("/../cgroup"), std::nullopt);
  EXPECT_TRUE(layout.check_reaches({.cpu = "/pods/b/agent"}, {{.cpu = "/pods/b/trainer"}}));
}

TEST_F(Sysfs, ACgroupNamespaceIsABlindSpotOnlyWhereItHidesSomething) {
  const CgroupLayout layout = CgroupLayout::from_mounts(
      {{0, "/", tree.path("cgroup"), "cgroup2", "cgroup", "rw"}}, directories);
  EXPECT_TRUE(layout.check_reaches({.cpu = "/pods/agent"}, {{.cpu = "/pods/trainer"}, {}}));
  EXPECT_FALSE(layout.check_reaches({.cpu = "/"}, {}));
  EXPECT_FALSE(layout.check_reaches({.cpu = "/init.scope"}, {{.cpu = "/../trainer"}}));
}

TEST(Invocation, NamesTheScriptAndKeepsNoSecret) {
  const ProcessFacts facts =
      parse_invocation("/opt/bin/python3.12\0-u\0-W\0ignore\0/w/train.py\0--token=x\0"s,
                       "AWS_SECRET=x\0RANK=3\0RUN=seven\0=\0"s, "RUN");
  EXPECT_EQ(facts.command, "train.py");
  EXPECT_THAT(facts.environment, ElementsAre(Pair("RANK", "3")));
  EXPECT_EQ(facts.job_key, "seven");
  EXPECT_EQ(parse_invocation("python\0-c\0token=1\0"s, "", "").command, "python");
}

TEST(Invocation, KnowsMultiprocessing) {
  EXPECT_EQ(parse_invocation("python\0-c\0x\0--multiprocessing-fork\0"s, "", "").launch,
            Launch::spawn);
  EXPECT_EQ(
      parse_invocation("python\0-c\0from multiprocessing.forkserver import main\0"s, "", "").launch,
      Launch::forkserver);
}

TEST(Invocation, AStuckProcessHoldsUpNoOther) {
  const ScratchTree tree;
  tree.write("1/cmdline", "first");
  tree.write("2/environ", "");
  ASSERT_EQ(::mkfifo(tree.path("2/cmdline").c_str(), 0600), 0);  // opening it blocks
  tree.write("3/cmdline", "third");
  InvocationReader reader({.proc = tree.path("")}, "");
  EXPECT_THAT(reader.read({1, 2, 3}), ElementsAre(Key(1), Key(3)));
  EXPECT_THAT(reader.read({2, 3}), ElementsAre(Key(3)));

  tree.write("2/cmdline", "at last");
  std::filesystem::remove(tree.path("2/cmdline"));
  tree.write("2/cmdline", "second");
  while (reader.read({2}).empty()) ::usleep(1000);
}

TEST(HostParsers, SurviveDamagedInput) {
  RandomText random;
  for (int i = 0; i < 3000; ++i) {
    const std::string mountinfo = random.damaged(kMountinfo);
    ASSERT_LE(parse_mountinfo(mountinfo).size(), split(mountinfo, "\n").size());
    const std::string cgroups = random.damaged("4:cpu,cpuacct:/c\n0::/u\n");
    ASSERT_NE(cgroups.find(parse_process_cgroups(cgroups).cpu), std::string::npos);
    for (const auto& [cpu, busy] : parse_cpu_busy(random.damaged("cpu0 1 0 1 300 100 0\n"), 0)) {
      ASSERT_LE(busy, 0);
    }
    const auto facts = parse_invocation(random.damaged("python\0-W\0a\0b.py\0"s),
                                        random.damaged("RANK=1\0KEY=2\0"s), "");
    ASSERT_FALSE(facts.environment.contains("KEY"));
  }
}

}  // namespace
}  // namespace whystall
