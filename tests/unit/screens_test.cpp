// Top's screens and the HTML pages.
#include <gmock/gmock.h>

#include <clocale>
#include <cwchar>

#include "feed/player.h"
#include "path/view/page.h"
#include "stall/view/page.h"
#include "stall/view/top/screen.h"
#include "support/fixtures.h"
#include "support/recordings.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kHostile = "<img src=x onerror='a'>\033]0;\a\"数据集数据集\xff";

Overview overview_of(const char* sample) {
  auto recording = Recording::open(sample_recording(sample));
  Player player(*recording, {}, 10 * kSecond, 0.1);
  EXPECT_TRUE(player.go_to(kAllTime.end));
  return player.overview();
}

Overview crowded_and_hostile() {
  Overview overview = overview_of("gpu_slow_copy");
  overview.latencies.merge(overview_of("lossy_link").latencies);
  overview.latencies[{SourceKind::mount, std::string(kHostile), "read"}].observe(100'000 * kSecond);
  Report& report = overview.report;
  report.node.rdma = overview_of("rdma_loss").report.node.rdma;
  report.findings.push_back({.text = std::string(kHostile) + std::string(300, 'x')});
  report.jobs[0].command = report.jobs[0].verdict.causes[0].subject = kHostile;
  for (int copy = 0; copy < 30; ++copy) {
    report.jobs.push_back(report.jobs[0]);
    report.jobs.back().identity.id = std::string(kHostile) + std::to_string(copy);
  }
  return overview;
}

// By the C library's reckoning; negative if anything but text and colours is there.
int columns_taken(std::string line) {
  for (std::size_t at = 0; (at = line.find("\033[")) != std::string::npos;)
    line.erase(at, line.find('m', at) + 1 - at);
  std::wstring wide(line.size() + 1, L'\0');
  if (std::mbstowcs(wide.data(), line.c_str(), wide.size()) == static_cast<std::size_t>(-1))
    return -1;
  return ::wcswidth(wide.c_str(), wide.size());
}

TEST(Top, AnyKeysAtAnySizeFillTheScreenAndNoMore) {
  ASSERT_TRUE(std::setlocale(LC_CTYPE, "C.UTF-8"));
  constexpr std::array<std::string_view, 22> kKeys{
      "1",    "2",    "3", "4", "5",       "6",      "7", "8", "\t", "\033[Z",   "\n",
      "\033", "\033", "j", "k", "\033[6~", "\033[F", "s", " ", "?",  "/d\xe6\n", "/\177\177\n"};
  RandomText random;
  for (const Overview& overview : {crowded_and_hostile(), Overview()}) {
    TopState state;
    for (int round = 0; round < 500; ++round) {
      for (const Keystroke key : decode_keys(kKeys[random.below(kKeys.size())]))
        state.press(key, overview.report);
      const Style style{random.below(2) == 0, random.below(2) == 0,
                        round % 3 == 0 ? 80 : 1 + random.below(200)};
      const std::size_t rows = round % 3 == 0 ? 24 : 1 + random.below(60);
      const Lines lines = top_screen(overview, state, std::string(kHostile), rows, style);
      ASSERT_EQ(lines.size(), rows);
      for (const std::string& line : lines) {
        const int columns = columns_taken(line);
        ASSERT_TRUE(columns >= 0 && columns <= static_cast<int>(style.width)) << line;
        ASSERT_TRUE(style.colour || line.find('\033') == std::string::npos) << line;
        ASSERT_TRUE(style.unicode || std::ranges::all_of(line, ::isascii)) << line;
      }
    }
  }
  std::setlocale(LC_CTYPE, "C");
}

std::string screen_after(std::string_view typed, const Overview& overview) {
  TopState state;
  for (const Keystroke key : decode_keys(typed)) state.press(key, overview.report);
  std::string text;
  for (const std::string& line : top_screen(overview, state, "", 24, {.width = 80}))
    text += line + "\n";
  return text;
}

TEST(Top, EachPageShowsItsSubject) {
  const Overview overview = crowded_and_hostile();
  EXPECT_THAT(screen_after("", overview),
              testing::ContainsRegex("> process/[0-9]+ +[0-9]+% G+\\.+ .* slow_copy"));
  EXPECT_THAT(screen_after("\033[F", overview), testing::ContainsRegex("> <img.*29 "));
  EXPECT_THAT(screen_after("/SLOW_dev", overview), HasSubstr("No job matches"));
  EXPECT_THAT(screen_after("1", overview), HasSubstr("CAUSE  gpu transfer (slow_copy)"));
  EXPECT_THAT(screen_after("\n", overview), HasSubstr("  worker "));
  EXPECT_THAT(screen_after("5/first\n", overview),
              testing::ContainsRegex("first_byte.*HISTOGRAM.*HEAT MAP"));
  EXPECT_THAT(screen_after("6", overview), HasSubstr("STAGE"));
  EXPECT_THAT(screen_after("7", overview), HasSubstr("roce_adp_retrans +"));
  EXPECT_THAT(screen_after("8", overview), HasSubstr("this job's"));
  EXPECT_THAT(screen_after("7", overview_of("io_limit")), HasSubstr("BLIND  rdma"));
}

TEST(Top, KeysAreDecodedAndOtherSequencesDropped) {
  EXPECT_THAT(decode_keys("a\033OA\033[15;2~\r\033[6~\033"),
              ElementsAre('a', kKeyUp, kKeyEnter, kKeyPageDown, kKeyEscape));
  RandomText random;
  for (int round = 0; round < 2000; ++round) {
    const std::string typed = random.damaged("\033[A\033[1;5C\033O");
    ASSERT_LE(decode_keys(typed).size(), typed.size());
  }
}

TEST(Page, NamesStayText) {
  const std::string page = report_page(crowded_and_hostile(), std::string(kHostile));
  EXPECT_THAT(page, HasSubstr("&#60;img src=x onerror=&#39;a&#39;&#62;\\x1b]0;\\x07&#34;数据集"));
  EXPECT_THAT(page, Not(HasSubstr("<img")));
}

TEST(Page, MarksTheBlamedLinksAndNoOthers) {
  const auto marked = [](const PathFinding& finding) {
    PathReport report{.source = "s", .judgement = {{finding}}};
    for (const auto& route : {std::vector{"a", "b", "t"}, {"a", "", "u"}}) {
      Path& path = report.paths.emplace_back(Path{.reached = true});
      for (const char* address : route)
        path.hops.push_back({{address}, static_cast<int>(path.hops.size()) + 1});
    }
    const std::string page = explanation_page({{report}, report.judgement});
    std::string links;
    for (std::size_t at = 0; (at = page.find("link blamed", at)) != std::string::npos; ++at) {
      links += page[page.find("from=\"", at) + 6];
      links += page[page.find("to=\"", at) + 4];
    }
    return links;
  };
  EXPECT_EQ(marked({PathProblem::loss, Severity::critical, "a", "b"}), "ab");
  EXPECT_EQ(marked({PathProblem::loss, Severity::warning, "a", "u"}), "a\"\"u");
  EXPECT_EQ(marked({PathProblem::slow_first_hop, Severity::warning, "", "a"}), "sa");
  EXPECT_EQ(marked({PathProblem::unreachable, Severity::critical, "a", ""}), "a\"");
  EXPECT_EQ(marked({PathProblem::icmp_rate_limit, Severity::info, "a", "b"}), "");
}

}  // namespace
}  // namespace whystall
