#include <gmock/gmock.h>

#include "base/background.h"
#include "base/text.h"
#include "base/units.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Printable, KeepsOrdinaryText) {
  EXPECT_EQ(printable("naïve \"数据\" 🙂"), "naïve \"数据\" 🙂");
}

TEST(Printable, EscapesWhatATerminalOrParserWouldActOn) {
  EXPECT_EQ(printable("\033[2J\n\x7f"), R"(\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");          // a C1 control
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");          // overlong
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");  // a surrogate
  EXPECT_EQ(printable("\xe2\x80\xa8"), R"(\xe2\x80\xa8)");  // a line separator
  EXPECT_EQ(printable("cut\xe6\x95"), R"(cut\xe6\x95)");    // as the kernel cuts names
}

TEST(Printable, IsIdempotentAndFreeOfControlsForAnyBytes) {
  RandomText random;
  for (int i = 0; i < 5000; ++i) {
    const std::string clean = printable(random.bytes(16));
    ASSERT_EQ(printable(clean), clean);
    for (const char byte : clean) ASSERT_GE(static_cast<unsigned char>(byte), 0x20);
  }
}

TEST(Text, SplitsAndComparesPaths) {
  EXPECT_THAT(split("  a\tb \n"), ElementsAre("a", "b"));
  EXPECT_THAT(lines_of("a\n\nb\n"), ElementsAre("a", "", "b"));
  EXPECT_TRUE(is_within("/a/b", "/a"));
  EXPECT_TRUE(is_within("/a", "/"));
  EXPECT_FALSE(is_within("/job_12", "/job_1"));
  EXPECT_FALSE(is_within("/a", ""));
}

TEST(Text, QuotesForTheShell) {
  EXPECT_EQ(shell_word("/sys/fs/cgroup/a.slice/io.max"), "/sys/fs/cgroup/a.slice/io.max");
  EXPECT_EQ(shell_word("a b;$(c)'d"), R"('a b;$(c)'\''d')");
}

Result<Nanos> duration(std::string_view text) {
  return parse_duration(text, kMillisecond, 7200 * kSecond);
}

TEST(Duration, ReadsTheUsualForms) {
  EXPECT_EQ(duration("10s").value(), 10 * kSecond);
  EXPECT_EQ(duration("10").value(), 10 * kSecond);
  EXPECT_EQ(duration("500ms").value(), 500 * kMillisecond);
  EXPECT_EQ(duration("1.5m").value(), 90 * kSecond);
  EXPECT_EQ(duration("1h30m").value(), 5400 * kSecond);
}

TEST(Duration, NamesWhatIsWrong) {
  for (const char* text : {"", "s", "-1s", "ten", "1y", "1.2.3s", "nan", "1e3"}) {
    EXPECT_THAT(duration(text).error().what, HasSubstr("not a duration")) << text;
  }
  EXPECT_THAT(duration("0").error().what, HasSubstr("out of range"));
  EXPECT_EQ(duration("3h").error().remedy, "choose from 1 ms to 2 h");
}

TEST(Duration, NeverAcceptsAValueOutOfRange) {
  RandomText random;
  for (int i = 0; i < 5000; ++i) {
    const Nanos value = duration(random.damaged("1h30m15.5s")).value_or(kSecond);
    ASSERT_TRUE(value >= kMillisecond && value <= 7200 * kSecond);
  }
}

TEST(Units, ReadNaturally) {
  EXPECT_EQ(format_seconds(0.0236), "24 ms");
  EXPECT_EQ(format_seconds(0.0004), "0.4 ms");
  EXPECT_EQ(format_seconds(10), "10 s");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_count(1, "worker"), "1 worker");
}

TEST(Units, ALongListEndsInACountOfTheRest) {
  EXPECT_EQ(format_list({}, 3), "");
  EXPECT_EQ(format_list({"a"}, 3), "a");
  EXPECT_EQ(format_list({"a", "b", "c"}, 3), "a, b and c");
  EXPECT_EQ(format_list({"a", "b", "c", "d"}, 3), "a, b and 2 more");
}

TEST(Detached, WorkThatHangsHoldsUpNobody) {
  std::promise<void> release;
  Detached work([released = release.get_future()] {
    released.wait();
    return 7;
  });
  EXPECT_FALSE(work.await(monotonic_now() + kMillisecond));
  EXPECT_TRUE(work.is_running());
  release.set_value();
  ASSERT_TRUE(work.await(monotonic_now() + 10 * kSecond));
  EXPECT_EQ(work.take(), 7);
  EXPECT_FALSE(Detached<>().is_running());
}

}  // namespace
}  // namespace whystall
