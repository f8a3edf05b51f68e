#include "stall/view/flames.h"

#include <cmath>
#include <ranges>

#include "base/text.h"
#include "base/units.h"

namespace whystall {
namespace {

constexpr double kGraphWidth = 920;
constexpr int kRowHeight = 18;
constexpr double kNarrowestBox = 2;
constexpr double kLetterWidth = 7;

struct Flame {
  double seconds = 0;
  std::string_view kind = "library";
  std::map<std::string, Flame> above;
};

std::string leaf_of(const LostStack& lost) { return fmt::format("[{}]", lost.doing); }

// A nested picture cuts the name off at its box.
void draw(const Flame& flame, double x, int row, double total, int& rows, Html& boxes) {
  for (const auto& [name, next] : flame.above) {
    const double width = kGraphWidth * ratio(next.seconds, total);
    if (width >= kNarrowestBox) {
      rows = std::max(rows, row + 1);
      boxes +=
          Html(R"(<svg x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}: {}</title>)"
               R"(<rect class="{}" width="100%" height="100%"/><text x="3" y="13">{}</text></svg>)",
               x, row * kRowHeight, width - 1, kRowHeight - 1, name,
               format_percent(ratio(next.seconds, total)), next.kind,
               width > 3 * kLetterWidth ? name : std::string());
      draw(next, x, row + 1, total, rows, boxes);
    }
    x += width;
  }
}

// The format has no escapes, and parts frames with semicolons.
std::string folded_frame(std::string_view text) {
  std::string frame = printable(text);
  std::ranges::replace(frame, ';', ':');
  return frame;
}

}  // namespace

Html flame_graph(const Verdict& verdict) {
  Flame root;
  for (const LostStack& lost : verdict.stacks) {
    Flame* flame = &root;
    const auto climb = [&](const std::string& name, std::string_view kind) {
      flame = &flame->above[name];
      flame->seconds += lost.seconds;
      flame->kind = kind;
    };
    root.seconds += lost.seconds;
    for (const CodeLine& line : lost.stack | std::views::reverse)
      climb(describe(line), line.is_users ? "own" : "library");
    climb(leaf_of(lost), "native");
  }
  int rows = 0;
  Html boxes;
  draw(root, 0, 0, root.seconds, rows, boxes);
  if (boxes.empty()) return {};
  return Html(
      R"(<h3>The code behind the loss</h3><p class="soft">Callers are on top, and the job's own files are orange.</p>)"
      R"(<svg class="flame full" viewBox="0 0 {} {}">{}</svg>)"
      "\n",
      kGraphWidth, rows * kRowHeight, boxes);
}

std::string folded_stacks(const Report& report) {
  constexpr double kMicroseconds = 1e6;
  std::map<std::string, double> lines;
  for (const JobReport& job : report.jobs) {
    for (const LostStack& lost : job.verdict.stacks) {
      std::string frames = folded_frame(job.identity.id);
      for (const CodeLine& line : lost.stack | std::views::reverse)
        frames +=
            ";" + folded_frame(fmt::format("{} ({}:{})", line.function, line.file, line.line));
      lines[frames + ";" + leaf_of(lost)] += lost.seconds;
    }
  }
  std::string text;
  for (const auto& [frames, seconds] : lines) {
    if (const auto count = std::llround(seconds * kMicroseconds); count > 0)
      text += fmt::format("{} {}\n", frames, count);
  }
  return text;
}

}  // namespace whystall
