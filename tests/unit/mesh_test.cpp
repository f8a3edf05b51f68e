#include <gmock/gmock.h>

#include <fmt/core.h>

#include "config/member_list.h"
#include "path/mesh/flow_routes.h"
#include "path/mesh/probe_log.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;

TEST(MemberList, ReadsSlurmHostLists) {
  EXPECT_THAT(
      parse_member_list("gpu[08-10,99],r[1-2]n[0-1] # idle\nfd00:0::1 gpu08\n", "f").value(),
      UnorderedElementsAre("gpu08", "gpu09", "gpu10", "gpu99", "r1n0", "r1n1", "r2n0", "r2n1",
                           "fd00::1"));
}

TEST(MemberList, ReadsEveryFormAsPeopleSaveItInOneOrder) {
  const auto plain = parse_member_list("a,b,fd00::1", "f").value();
  for (const char* text : {"\xef\xbb\xbf"
                           "b\r\n\r\nfd00::1\r\na\r\n",
                           "$ scontrol show hostnames\na\nb\nfd00::1\n", "[fd00::1]:9\na:9\nb:9",
                           "[\n\t{\"targets\": [\"b:1\", \"[fd00::1]:1\"], \"labels\": {\"x\": "
                           "\"y\"}},\n\t{\"targets\": [\"a\"]}\n]",
                           R"([{"targets":["[fd00::1]:1","a:1","b:1"]}])",
                           "# peers\r\n- targets:\r\n  - a:1\r\n  - b:1\r\n- targets: "
                           "['[fd00::1]:1']\r\n- targets: []"}) {
    const auto read = parse_member_list(text, "f");
    EXPECT_EQ(read.value_or(std::vector<std::string>()), plain) << text;
  }
}

TEST(MemberList, NamesTheLineOfAMistakeAndRefusesWhatIsTooLong) {
  const auto error = [](const char* text) { return parse_member_list(text, "f").error().what; };
  EXPECT_EQ(error("a\n\ngpu[3-1]"), "f:3: 'gpu[3-1]' is not a host or a list of hosts");
  EXPECT_THAT(error("gpu[1-2"), HasSubstr("f:1: 'gpu[1-2'"));
  EXPECT_THAT(error("- targets: [a]\n- target: [b]"), HasSubstr("f:2: expected a list of groups"));
  EXPECT_THAT(error("n[0-4000000000][0-4000000000]"), HasSubstr("more than 65536"));
  EXPECT_EQ(error("# none"), "f lists no host");
}

TEST(MemberList, DamageGivesHostsOrAnError) {
  RandomText random;
  for (int i = 0; i < 400; ++i) {
    const auto list = parse_member_list(
        random.damaged(i % 2 ? "a[1-3,7],b[0-1]x,::1" : R"([{"targets":["a:1"]}])"), "f");
    EXPECT_TRUE(list ? !list->empty() : list.error().what.starts_with("f"));
  }
}

TEST(MemberList, NeighboursAreMutualBoundedAndFarApart) {
  for (const int size : {1, 2, 3, 4, 5, 6, 256}) {
    const auto ring = parse_member_list(fmt::format("n[100-{}]", 99 + size), "f").value();
    int in_one_rack = 0;
    for (std::size_t self = 0; self < ring.size(); ++self) {
      const auto near = ring_neighbours(ring, self, 4);
      EXPECT_EQ(std::ssize(std::set(near.begin(), near.end())), std::min(size - 1, 4));
      for (const std::string& neighbour : near) {
        const auto place =
            static_cast<std::size_t>(std::ranges::find(ring, neighbour) - ring.begin());
        EXPECT_THAT(ring_neighbours(ring, place, 4), testing::Contains(ring[self]));
        in_one_rack += neighbour.substr(0, 3) == ring[self].substr(0, 3) ? 1 : 0;
      }
    }
    EXPECT_LT(in_one_rack, 128);
  }
}

TEST(Echo, WhatParsesIsWrittenBackTheSame) {
  RandomText random;
  std::array<std::uint8_t, Echo::kSize> sample{};
  Echo{true, 1, 2, 3, 4, 5}.write(sample);
  int parsed = 0;
  for (int i = 0; i < 1000; ++i) {
    auto bytes = sample;
    bytes[random.below(bytes.size())] = static_cast<std::uint8_t>(random.below(256));
    bytes[7] = 0;
    EXPECT_FALSE(Echo::parse(Bytes(bytes).first(random.below(Echo::kSize))));
    const auto echo = Echo::parse(bytes);
    if (!echo) continue;
    std::array<std::uint8_t, Echo::kSize> again{};
    echo->write(again);
    EXPECT_EQ(again, bytes);
    ++parsed;
  }
  EXPECT_GT(parsed, 500);
}

// One character for each probe: . answered, o lost on the way out, b on the way back, R restart.
std::string settled_losses(std::string_view fates) {
  ProbeLog log(8, true);
  EchoMemory memory;
  Nanos now = 0;
  std::string losses;
  const auto settle = [&] {
    for (const MeshOutcome& outcome : log.settle(now)) {
      if (outcome.loss) losses += "obu"[static_cast<std::size_t>(*outcome.loss)];
    }
  };
  for (const char fate : fates) {
    Echo echo{.sequence = log.add(0, now += 200 * kMillisecond)};
    if (fate == 'R') memory = {};
    if (fate == '.' || fate == 'b') memory.fill_in(echo);
    if (fate == '.') log.answer(echo, now);
    settle();
  }
  now += 2 * kSecond;
  settle();
  return losses;
}

TEST(ProbeLog, TellsTheDirectionOfEachLoss) {
  EXPECT_EQ(settled_losses("..o.b.obbo..ooooooo."), "obobboooooooo");
}

TEST(ProbeLog, ANeighbourThatIsDownOrRestartsLosesNothing) {
  EXPECT_EQ(settled_losses("..oooooooooooooooooooo..b."), "b");
  EXPECT_EQ(settled_losses("..ooR..o."), "o");
  EXPECT_EQ(settled_losses("ooo...oo"), "");
}

TEST(ProbeLog, ASlowOrReorderedAnswerIsNoLoss) {
  ProbeLog log(8, true);
  EchoMemory memory;
  std::array<Echo, 3> echoes;
  for (Echo& echo : echoes) echo.sequence = log.add(0, 0);
  EXPECT_TRUE(log.settle(5 * kSecond).empty());
  for (const std::size_t index : {0U, 2U, 1U}) {
    memory.fill_in(echoes[index]);
    log.answer(echoes[index], 5 * kSecond);
    for (const MeshOutcome& outcome : log.settle(5 * kSecond)) EXPECT_FALSE(outcome.loss);
  }
  EXPECT_EQ(log.is_up(), true);
}

TEST(FlowRoutes, KeepsSilentHopsUntilTheRouteChanges) {
  const auto hop = [](int ttl, const char* address) {
    return ProbeOutcome{0, 1, ttl, Answer::expired, address};
  };
  FlowRoutes routes;
  routes.add_trace({hop(1, "a"), hop(3, "c")});
  EXPECT_EQ(routes.path_of(1), "a ? c");
  routes.add_trace({hop(2, "b")});
  EXPECT_EQ(routes.path_of(1), "a b c");
  routes.add_trace({hop(2, "x")});
  EXPECT_EQ(routes.path_of(1), "a x");
  routes.add_trace({hop(2, "x"), hop(2, "y")});
  EXPECT_EQ(routes.path_of(1), "sprayed");
}

}  // namespace
}  // namespace whystall
