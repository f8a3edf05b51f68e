// The name of a cgroup: as a client selects it, and as a job names its own.
#include <filesystem>

#include "frame/identity.h"
#include "frame/matching.h"
#include "fuzz/harness.h"
#include "host/cgroups.h"
#include "support/fixtures.h"

namespace whystall::fuzz {
namespace {

constexpr Pid kOutsideTheTree = 666;

// A hierarchy with links that lead out of it, to what looks like a cgroup.
struct TemptingTree {
  TemptingTree() {
    for (const std::string folder : {"", "out/", "cg2/"})
      files.write(folder + "cgroup.procs", std::to_string(kOutsideTheTree));
    for (const std::string folder : {"cg/", "cg/a/", "cg/a/b/"})
      files.write(folder + "cgroup.procs", "1\n2\n");
    std::filesystem::create_directory(files.path("cg/c"));
    std::filesystem::create_symlink("../../out", files.path("cg/a/link"));
    std::filesystem::create_symlink("../../cgroup.procs", files.path("cg/c/cgroup.procs"));
    layout = CgroupLayout::from_mounts({{0, "/", files.path("cg"), "cgroup2", "cgroup", "rw"}}, {});
  }

  ScratchTree files;
  CgroupLayout layout;
};

bool run_cgroup_name(std::string_view input) {
  static const TemptingTree tree;
  const std::string name(input);
  bool is_known = false;
  for (const std::string& path : {name, tree.files.path("cg") + name}) {
    const auto members = tree.layout.members(path);
    require(!members || std::ranges::count(*members, kOutsideTheTree) == 0,
            "no name leads out of the hierarchy");
    is_known |= members.has_value();
  }

  const Hierarchy in_a_namespace{"/cg", "/pods", true, "/pods/agent"};
  const auto directory = in_a_namespace.directory_of(in_a_namespace.from_host_root(name));
  require(!directory || (*directory + "/").find("/../") == std::string::npos,
          "no directory lies above the mount");
  const ProcessFacts facts{.cgroups = parse_process_cgroups("0::" + name)};
  is_selected({.jobs = {"4711"}, .cgroups = {name}}, 1, &facts);
  return identify_job(facts) || is_known;
}

std::vector<std::string> cgroup_name_seeds() {
  const std::string container(64, 'c');
  return {"/a/b",
          "a//./b/",
          "/a/b/../../c",
          "/a/link/../..",
          "/sys/fs/cgroup/cpu/slurm/uid_0/job_4711/step_0",
          "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0",
          "/\n4:cpu,cpuacct:/docker/" + container + "\n3:memory:/../m\n",
          "/kubepods.slice/kubepods-burstable-pod0a1b2c3d_0000_4000_8000_0123456789ab.slice/crio-" +
              container + ".scope"};
}

}  // namespace

const Harness kCgroupName{"cgroup_name", run_cgroup_name, cgroup_name_seeds};

}  // namespace whystall::fuzz
