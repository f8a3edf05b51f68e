#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/units.h"

namespace whystall {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string_view locale = variable(name);
    if (!locale.empty()) return locale.ends_with("UTF-8") || locale.ends_with("utf8");
  }
  return false;
}

}  // namespace

Style style_of(int descriptor) {
  Style style{.unicode = locale_is_utf8()};
  if (::isatty(descriptor) == 0) return style;
  style.colour = variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  winsize size{};
  style.width = ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  return style;
}

Result<> print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return fail_errno("write to standard output", errno, "send it somewhere else");
  }
  return {};
}

ProgressBar::ProgressBar(Nanos total) : style_(style_of(STDERR_FILENO)), total_(total) {}

ProgressBar::~ProgressBar() {
  if (shown_ > 0) std::fprintf(stderr, "\r%*s\r", static_cast<int>(shown_), "");
}

void ProgressBar::show(Nanos elapsed) {
  constexpr std::size_t kCells = 24;
  constexpr std::size_t kColumns = 72;
  if (style_.width <= kColumns) return;
  const std::string line = fmt::format("\rwatching [{}] {} s of {}; Ctrl-C ends early",
                                       style_.bar(share(elapsed, total_), kCells),
                                       elapsed / kSecond, format_seconds(to_seconds(total_)));
  std::fputs(line.c_str(), stderr);
  shown_ = kColumns;
}

}  // namespace whystall
