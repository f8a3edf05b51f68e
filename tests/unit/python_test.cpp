#include <gmock/gmock.h>

#include "collect/python/cpu_clock.h"
#include "collect/python/errands.h"
#include "collect/python/raw_stacks.h"
#include "collect/python/unsafe_kernels.h"
#include "config/config_file.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

// A stretch of bytecode, in units of two bytes, and its line. 0 is no line.
struct Stretch {
  int units = 0;
  int line = 0;
};

constexpr int kFirstLine = 5000;

void add_pair(std::string& table, int length, int change) {
  table += {static_cast<char>(length), static_cast<char>(change)};
}

// Leaves no more of the change than one pair can hold.
void add_overflow(std::string& table, int& change) {
  for (; std::abs(change) > 127; change -= std::clamp(change, -127, 127))
    add_pair(table, 0, std::clamp(change, -127, 127));
}

std::string encoded_for_3_9(const std::vector<Stretch>& stretches) {
  std::string table;
  int line = kFirstLine;
  for (const Stretch& stretch : stretches) {
    int change = stretch.line - std::exchange(line, stretch.line);
    add_overflow(table, change);
    add_pair(table, 0, change);
    for (int left = 2 * stretch.units; left > 0; left -= 255)
      add_pair(table, std::min(left, 255), 0);
  }
  return table;
}

std::string encoded_for_3_10(const std::vector<Stretch>& stretches) {
  std::string table;
  int line = kFirstLine;
  for (const Stretch& stretch : stretches) {
    int change = stretch.line == 0 ? 0 : stretch.line - std::exchange(line, stretch.line);
    add_overflow(table, change);
    for (int left = 2 * stretch.units; left > 0; left -= 254)
      add_pair(table, std::min(left, 254), stretch.line == 0 ? -128 : std::exchange(change, 0));
  }
  return table;
}

void add_varint(std::string& table, int value) {
  for (; value >= 64; value >>= 6) table += static_cast<char>(64 | (value & 63));
  table += static_cast<char>(value);
}

std::string encoded_for_3_11(const std::vector<Stretch>& stretches, RandomText& random) {
  const auto below = [&](std::size_t limit) { return static_cast<int>(random.below(limit)); };
  std::string table;
  int line = kFirstLine;
  for (const Stretch& stretch : stretches) {
    for (int left = stretch.units; left > 0; left -= 8) {
      const int change = stretch.line == 0 ? 0 : stretch.line - std::exchange(line, stretch.line);
      int form = 13 + below(2);
      if (change >= 0 && change <= 2 && below(2) == 0) form = 10 + change;
      if (change == 0 && below(2) == 0) form = below(10);
      if (stretch.line == 0) form = 15;
      table += static_cast<char>(128 | form << 3 | (std::min(left, 8) - 1));
      if (form == 13 || form == 14) add_varint(table, change < 0 ? -change * 2 + 1 : change * 2);
      for (int i = 0; form == 14 && i < 3; ++i) add_varint(table, below(5000));
      for (int i = 0; form < 13 && i < (form < 10 ? 1 : 2); ++i)
        table += static_cast<char>(below(128));
    }
  }
  return table;
}

std::vector<Stretch> random_stretches(RandomText& random, bool some_have_no_line) {
  std::vector<Stretch> stretches(1 + random.below(12));
  for (Stretch& stretch : stretches) {
    const std::size_t reach = random.below(2) == 0 ? 2 : 4000;
    stretch.units = 1 + static_cast<int>(random.below(random.below(4) == 0 ? 400 : 10));
    stretch.line = static_cast<int>(kFirstLine - reach + random.below(2 * reach));
    if (some_have_no_line && random.below(6) == 0) stretch.line = 0;
  }
  return stretches;
}

TEST(LineTables, GiveBackWhatWasEncoded) {
  RandomText random;
  for (int round = 0; round < 900; ++round) {
    const int version = 9 + round % 3;
    const auto stretches = random_stretches(random, version > 9);
    const LineTable table(version,
                          version == 9    ? encoded_for_3_9(stretches)
                          : version == 10 ? encoded_for_3_10(stretches)
                                          : encoded_for_3_11(stretches, random),
                          kFirstLine);
    ASSERT_EQ(table.line_at(-2), kFirstLine);
    int offset = 0;
    for (const Stretch& stretch : stretches) {
      for (int unit = 0; unit < stretch.units; ++unit, offset += 2)
        ASSERT_EQ(table.line_at(offset), stretch.line) << "round " << round << " at " << offset;
    }
    ASSERT_EQ(table.line_at(offset), version == 9 ? stretches.back().line : 0);
  }
}

TEST(LineTables, TakeAnyBytes) {
  RandomText random;
  for (int round = 0; round < 3000; ++round) {
    const std::string bytes = random.bytes(200);
    const LineTable table(9 + round % 3, bytes, round % 2 == 0 ? INT32_MAX : INT32_MIN);
    ASSERT_LE(table.bytes_used(), 8 * (bytes.size() + 2));
    for (const int offset : {INT32_MIN, 0, 100, INT32_MAX})
      ASSERT_LE(table.line_at(offset), INT32_MAX);
  }
}

TEST(PhaseRules, MatchWholeComponentsOfAPath) {
  const auto matches = [](std::string_view file, std::string_view path) {
    return PhaseRule{Phase::batch, file, {}}.matches_file(path);
  };
  EXPECT_TRUE(matches("", "a.py"));
  EXPECT_TRUE(matches("data/loader.py", "my/data/loader.py"));
  EXPECT_FALSE(matches("data/loader.py", "mydata/loader.py"));
  EXPECT_FALSE(matches("loader.py", "loader.pyx"));
  EXPECT_TRUE(matches("data/", "metadata/data/x.py"));
  EXPECT_FALSE(matches("data/", "metadata/x.py"));
  EXPECT_TRUE(matches("/logging/", "logging/handlers.py"));
  EXPECT_FALSE(matches("/logging/", "absl/logging/x.py"));
  EXPECT_TRUE(matches("/srv/train.py", "/srv/train.py"));
}

TEST(PhaseRules, MatchFunctionsWithoutTheirClass) {
  const PhaseRule rule{Phase::batch, {}, "__next__ get"};
  EXPECT_TRUE(rule.matches_function("Loader.__next__"));
  EXPECT_TRUE(rule.matches_function("get"));
  EXPECT_FALSE(rule.matches_function("get.<locals>.inner"));
  EXPECT_FALSE(rule.matches_function("forget"));
}

TEST(PythonFunctions, LoseTheFolderThatTheyWereInstalledIn) {
  const auto file = [](std::string_view path) {
    return describe_function(path, "f", false, {}).file;
  };
  EXPECT_EQ(file("/env/lib/python3.12/site-packages/torch/nn.py"), "torch/nn.py");
  EXPECT_EQ(file("/usr/lib/python3/dist-packages/torch/nn.py"), "torch/nn.py");
  EXPECT_EQ(file("/usr/lib64/python3.9/json/decoder.py"), "json/decoder.py");
  EXPECT_EQ(file("/home/a/lib/python3.tools/x.py"), "/home/a/lib/python3.tools/x.py");
  EXPECT_EQ(file("/lib/python3.1"), "/lib/python3.1");
}

TEST(PhaseSettings, MarkFunctionsByNameBeforeFile) {
  const auto settings = parse_config(R"(phases:
  loader: [data/]
  input: ["data/feed.py:take", ":fetch"]
  other_ranks: /env/site-packages/ring.py)",
                                     "file");
  ASSERT_TRUE(settings) << settings.error().what;
  const auto phase = [&](std::string_view path, std::string_view name) {
    return describe_function(path, name, false, settings->phases).configured;
  };
  EXPECT_EQ(phase("/a/data/feed.py", "Feed.take"), Phase::batch);
  EXPECT_EQ(phase("/a/data/feed.py", "decode"), Phase::loading);
  EXPECT_EQ(phase("b.py", "fetch"), Phase::batch);
  EXPECT_EQ(phase("/env/site-packages/ring.py", "f"), Phase::ranks);
  EXPECT_EQ(phase("b.py", "take"), Phase::none);
  EXPECT_TRUE(takes_restart("phases.input"));
}

TEST(PhaseSettings, SayWhatIsWrong) {
  const auto error = [](const std::string& entries) {
    const auto settings = parse_config("phases: {input: [" + entries + "]}", "file");
    return settings ? "" : settings.error().what;
  };
  EXPECT_THAT(error(R"("a.py:")"), testing::HasSubstr("one function after its colon"));
  EXPECT_THAT(error(R"(":f g")"), testing::HasSubstr("one function after its colon"));
  EXPECT_THAT(error(R"("a.py:Feed.take")"), testing::HasSubstr("a dot in its function"));
  std::string many = "a.py";
  for (int i = 1; i < 256; ++i) many += ",a.py";
  EXPECT_EQ(error(many), "");
  EXPECT_THAT(error(many + ",b.py"), testing::HasSubstr("more than 256"));
}

Stacks stacks_of_two_jobs() {
  return {.functions = {{"a.py", "main"}, {"b.py", "other"}, {"a.py", "step"}},
          .calls = {{0, 0, 1}, {0, 1, 2}, {1, 2, 3}},
          .samples = {{.tid = 20, .call = 2}, {.tid = 11, .call = 3}, {.tid = 11, .call = 0}},
          .read = {10, 20},
          .clocked = {11, 20},
          .unread = {{12, "ours"}, {21, "theirs"}}};
}

std::string text_of(const Stacks& stacks, const StackSample& sample) {
  std::string text;
  for (const Call* call : stacks.outermost_first(sample.call))
    text += stacks.functions[call->function].name + ":" + std::to_string(call->line) + " ";
  return text;
}

TEST(PythonStacks, AreUnsoundIfAnIndexLeadsNowhereOrLoops) {
  const auto is_sound_after = [](auto damage) {
    Stacks stacks = stacks_of_two_jobs();
    damage(stacks);
    return stacks.is_sound();
  };
  EXPECT_TRUE(is_sound_after([](Stacks&) {}));
  EXPECT_FALSE(is_sound_after([](Stacks& stacks) { stacks.calls[0].caller = 1; }));
  EXPECT_FALSE(is_sound_after([](Stacks& stacks) { stacks.calls[0].caller = 3; }));
  EXPECT_FALSE(is_sound_after([](Stacks& stacks) { stacks.calls[2].function = 3; }));
  EXPECT_FALSE(is_sound_after([](Stacks& stacks) { stacks.samples[0].call = 4; }));
  EXPECT_FALSE(is_sound_after([](Stacks& stacks) { stacks.samples[0].ran = -1; }));
}

TEST(PythonStacks, OfOneJobHoldNothingOfAnother) {
  const Stacks kept = only_of(stacks_of_two_jobs(), {11}, {10, 12});
  ASSERT_TRUE(kept.is_sound());
  ASSERT_EQ(kept.samples.size(), 2U);
  EXPECT_EQ(text_of(kept, kept.samples[0]), "main:1 step:3 ");
  EXPECT_EQ(kept.samples[1].call, 0U);
  EXPECT_EQ(kept.functions.size(), 2U);
  EXPECT_EQ(kept.read, std::set<Pid>{10});
  EXPECT_EQ(kept.clocked, std::set<Tid>{11});
  EXPECT_THAT(kept.unread, testing::ElementsAre(testing::Pair(12, "ours")));
}

RawStack raw_stack(std::initializer_list<RemoteAddress> codes) {
  RawStack stack{.head = {.tid = 1, .serial = 1}};
  for (const RemoteAddress code : codes) stack.frames.push_back({code, 0, -2});
  return stack;
}

TEST(PythonStacks, WithUnknownCodeAreLeftOutUnlessThatIsAnImportedModule) {
  CodeCache cache;
  cache.add({1, 0, 1}, {{"a.py", "main"}, LineTable(11, "", 7)}, 0);
  cache.add({2, 0, 1}, {{"<frozen importlib._bootstrap>", "_call_with_frames_removed"}}, 0);
  cache.add({3, 0, 2}, {{"b.py", "of_another_process"}}, 0);
  const std::vector raw{raw_stack({1, 3}), raw_stack({1, 2, 4, 1}), raw_stack({1, 2, 5}),
                        raw_stack({1, 1})};
  EXPECT_EQ(unknown_code_in(raw, cache).at(1).size(), 3U);
  Stacks stacks;
  name_stacks(raw, cache, stacks);
  std::vector<std::string> texts;
  texts.reserve(stacks.samples.size());
  for (const StackSample& sample : stacks.samples) texts.push_back(text_of(stacks, sample));
  EXPECT_THAT(texts, testing::ElementsAre("main:7 _call_with_frames_removed:0 ",
                                          "main:7 _call_with_frames_removed:0 ", "main:7 main:7 "));
}

TEST(CodeCaches, KeepWhatIsUsedWhileAJobMakesCodeWithoutEnd) {
  CodeCache cache;
  const CodeKey used{1, 1, 1};
  cache.add(used, {{"a.py", "main"}}, 0);
  RemoteAddress address = 2;
  for (int tick = 0; tick < 30; ++tick) {
    for (int i = 0; i < 1000; ++i, ++address)
      cache.add({address, 0, 1}, {{"<string>", std::to_string(address)}}, 0);
    ASSERT_NE(cache.find({address - 1, 0, 1}), nullptr);
    ASSERT_NE(cache.find(used), nullptr);
    cache.sweep();
  }
  EXPECT_EQ(cache.find({2, 0, 1}), nullptr);
}

TEST(CodeCaches, LeaveRoomForAnotherUserInEachTick) {
  CodeCache cache;
  for (RemoteAddress address = 1; address < 20'000; ++address)
    cache.add({address, 0, 1}, {{"<string>", std::to_string(address)}}, 1000);
  cache.add({1, 0, 2}, {{"a.py", "main"}}, 1001);
  EXPECT_NE(cache.find({1, 0, 2}), nullptr);
}

TEST(PythonErrands, OfAnotherUserDoNotWaitBehindManyThatAreStuck) {
  Errands errands;
  std::promise<void> release;
  const auto gate = release.get_future().share();
  for (int i = 0; i < 200; ++i) errands.add(1000, [gate] { gate.wait(); });
  auto other = errands.add(1001, [] {});
  errands.run();
  errands.run();
  EXPECT_EQ(other.wait_for(std::chrono::seconds(5)), std::future_status::ready);
  release.set_value();
}

TEST(PythonErrands, ThatAreStuckHoldUpNeitherTheCallerNorTheRest) {
  Errands errands;
  std::promise<int> release;
  auto stuck = errands.add(0, [gate = release.get_future().share()] { return gate.get(); });
  auto other = errands.add(0, [] { return 2; });
  errands.run();
  EXPECT_EQ(take_if_ended(stuck), std::nullopt);
  errands.run();  // as the next tick does, should a busy machine have used up the first one's time
  EXPECT_EQ(other.get(), 2);
  release.set_value(1);
  EXPECT_EQ(stuck.get(), 1);
}

TEST(UnsafeKernels, AreKnownByTheirTrueVersion) {
  for (const char* release : {"5.19.0-50-generic", "6.0", "6.1.27-43.48.amzn2023.x86_64", "6.1.35",
                              "6.2.0-39-generic", "6.3.9+"}) {
    EXPECT_TRUE(may_hang_on_user_reads(release, "#1 SMP")) << release;
  }
  for (const char* release : {"5.15.0-91-generic", "5.18.19", "6.1.36", "6.3.10", "6.4.0", "7.3"})
    EXPECT_FALSE(may_hang_on_user_reads(release, "#1 SMP")) << release;
  EXPECT_TRUE(may_hang_on_user_reads("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
  EXPECT_FALSE(may_hang_on_user_reads("6.1.0-10-amd64", "#1 SMP Debian 6.1.37-1 (2023-07-03)"));
}

TEST(CpuClock, AThreadThatSleepsOftenIsSampledLessOften) {
  const auto samples_a_second = [](SamplingPace pace, double busy, double sleeps) {
    return busy / to_seconds(clock_period(pace, busy, sleeps));
  };
  EXPECT_NEAR(samples_a_second(SamplingPace::close, 0.2, 50), 97, 1);
  EXPECT_NEAR(samples_a_second(SamplingPace::close, 0.2, 200), 50, 1);
  EXPECT_NEAR(samples_a_second(SamplingPace::close, 0.4, 600), 80, 1);
  EXPECT_NEAR(samples_a_second(SamplingPace::close, 0.04, 400), 20, 1);
  EXPECT_NEAR(samples_a_second(SamplingPace::close, 0.006, 400), 6, 1);
  EXPECT_NEAR(samples_a_second(SamplingPace::close, 0.01, 10), 10, 1);
  EXPECT_NEAR(samples_a_second(SamplingPace::close, 1, 100'000), 97, 1);
  EXPECT_NEAR(samples_a_second(SamplingPace::sparing, 1, 100'000), 35, 1);
}

}  // namespace
}  // namespace whystall
