// Where a probe may be set on an address from a job's stack.
#include <gtest/gtest.h>

#include <bit>
#include <vector>

#include "collect/cuda/site_code.h"

namespace whystall {
namespace {

using Code = std::vector<std::uint8_t>;

SiteFacts between(const Code& before, const Code& after) {
  SiteFacts site;
  site.in_file.fill(0x90);
  std::ranges::copy(before, site.in_file.begin() + WS_SITE_REACH - before.size());
  std::ranges::copy(after, site.in_file.begin() + WS_SITE_REACH);
  site.in_memory = site.in_file;
  return site;
}

const Code kDirectCall{0xe8, 1, 2, 3, 4};
const Code kTestResult{0x85, 0xc0};

TEST(CallSite, FollowsACallOfAnyForm) {
  for (const Code& call : {kDirectCall,
                           {0x41, 0xff, 0xd3},                 // *%r11
                           {0xff, 0x10},                       // *(%rax)
                           {0xff, 0x50, 8},                    // *8(%rax)
                           {0xff, 0x54, 0x24, 8},              // *8(%rsp)
                           {0xff, 0x15, 1, 2, 3, 4},           // through the GOT
                           {0xff, 0x90, 1, 2, 3, 4},           // through a long table
                           {0xff, 0x14, 0xc5, 1, 2, 3, 4}}) {  // *table(,%rax,8)
    EXPECT_TRUE(can_probe_on_x86(between(call, kTestResult))) << testing::PrintToString(call);
  }
  for (const Code& other : {Code{0xc3}, {0xff, 0xe0}, {0xe9, 1, 2, 3, 4}, {0xff, 0x15, 1, 2}})
    EXPECT_FALSE(can_probe_on_x86(between(other, kTestResult))) << testing::PrintToString(other);
}

TEST(CallSite, HasTheFilesCodeButForBreakpoints) {
  SiteFacts site = between(kDirectCall, kTestResult);
  site.in_memory[3] = 0xcc;
  EXPECT_TRUE(can_probe_on_x86(site));
  site.in_memory[WS_SITE_REACH + 1] = 0xdb;
  EXPECT_FALSE(can_probe_on_x86(site));
}

TEST(CallSite, IsNoInstructionThatAKernelGetsWrong) {
  const Code vector_store{0xc5, 0xf9, 0x7f, 0x04, 0x24};
  const Code long_no_op{0x66, 0x0f, 0x1f, 0x44, 0, 0};
  EXPECT_FALSE(can_probe_on_x86(between(kDirectCall, vector_store)));
  EXPECT_FALSE(can_probe_on_x86(between(kDirectCall, long_no_op)));

  SiteFacts another_call = between(kDirectCall, kDirectCall);
  EXPECT_TRUE(can_probe_on_x86(another_call));
  another_call.has_shadow_stack = true;
  EXPECT_FALSE(can_probe_on_x86(another_call));
}

TEST(CallSite, OnArm64FollowsABranchWithLink) {
  const auto after = [](std::uint32_t instruction, std::uint32_t next_in_memory) {
    constexpr std::uint32_t kNoOp = 0xd503201f;
    return can_probe_on_arm64(
        {std::bit_cast<SiteCode>(std::array{kNoOp, instruction, kNoOp, kNoOp}),
         std::bit_cast<SiteCode>(std::array{kNoOp, instruction, next_in_memory, kNoOp})});
  };
  EXPECT_TRUE(after(0x97ffff00, 0xd503201f));   // bl
  EXPECT_TRUE(after(0xd63f0120, 0xd42000a0));   // blr x9, and a breakpoint
  EXPECT_FALSE(after(0x17ffff00, 0xd503201f));  // b
  EXPECT_FALSE(after(0xd61f0120, 0xd503201f));  // br x9
  EXPECT_FALSE(after(0x97ffff00, 0x14000010));  // patched
}

}  // namespace
}  // namespace whystall
