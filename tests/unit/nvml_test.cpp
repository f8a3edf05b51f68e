// The lists of a GPU's processes, from the stand-in for NVML.
#include "collect/gpu/nvml.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

namespace whystall {
namespace {

class NvmlLists : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(folder_.data()), nullptr);
    ::setenv("STAND_IN_GPU", folder_.c_str(), 1);
    touch("device");
    // Nvml::open() then finds it by its name.
    ASSERT_NE(::dlopen(STAND_IN_NVML, RTLD_NOW), nullptr);
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  void touch(const std::string& name) const { std::ofstream(folder_ + "/" + name).close(); }

  Nvml::Holdings start_users(Pid count) const {
    Nvml::Holdings users;
    std::ofstream others(folder_ + "/others");
    for (Pid pid = 1; pid <= count; ++pid) {
      users[pid] = std::uint64_t{pid} << 30;
      others << pid << ' ' << users[pid] << '\n';
    }
    return users;
  }

  static std::optional<Nvml::Holdings> listed() { return Nvml::open()->processes(0); }

 private:
  std::string folder_ = testing::TempDir() + "nvml-XXXXXX";
};

TEST_F(NvmlLists, AreRightOnEarly535DriversAtAnyLength) {
  touch("quirk.early_535");
  for (const Pid count : {0U, 1U, 2U, 49U, 64U, 65U, 500U}) {
    const auto users = start_users(count);
    EXPECT_EQ(listed(), users) << count;
  }
}

TEST_F(NvmlLists, ComeFromTheNewerCallWhereTheOlderIsGone) {
  touch("quirk.only_v3");
  const auto users = start_users(64);
  EXPECT_EQ(listed(), users);

  // Under ASan, this also shows that longer records stay within the buffer.
  touch("quirk.early_535");
  EXPECT_EQ(listed()->at(1), users.at(1));
}

TEST_F(NvmlLists, HaveEachClientOfMpsOnceBesideItsServer) {
  const auto users = start_users(3);
  for (const char* quirk : {"quirk.mps", "quirk.mps_in_both_lists", "quirk.early_535"}) {
    touch(quirk);
    EXPECT_THAT(*listed(), testing::IsSupersetOf(users)) << quirk;
    EXPECT_EQ(listed()->size(), 4) << quirk;
  }
}

TEST_F(NvmlLists, DoWithoutMpsOnOldGpusButNotWithoutTheUsualList) {
  const auto users = start_users(2);
  touch("fail.nvmlDeviceGetMPSComputeRunningProcesses_v2");
  EXPECT_EQ(listed(), users);
  touch("fail.nvmlDeviceGetComputeRunningProcesses_v2");
  EXPECT_EQ(listed(), std::nullopt);
}

}  // namespace
}  // namespace whystall
