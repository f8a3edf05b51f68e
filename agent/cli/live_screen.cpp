#include "cli/live_screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include <fmt/core.h>

#include "cli/terminal.h"

namespace whystall {
namespace {

// The alternate screen, the cursor, and the wrapping of long lines.
constexpr std::string_view kEnter = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view kLeave = "\033[?7h\033[?25h\033[?1049l";

}  // namespace

bool LiveScreen::is_possible() {
  const char* type = std::getenv("TERM");
  const pid_t foreground = ::tcgetpgrp(STDOUT_FILENO);
  return ::isatty(STDOUT_FILENO) != 0 && (!type || std::string_view(type) != "dumb") &&
         (foreground <= 0 || foreground == ::getpgrp());
}

LiveScreen::LiveScreen() {
  if (termios modes{}; ::tcgetattr(STDIN_FILENO, &modes) == 0) {
    saved_ = modes;
    modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
    // These would leave the terminal as it is now.
    modes.c_cc[VSUSP] = modes.c_cc[VQUIT] = _POSIX_VDISABLE;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  quit_ = !print_result(kEnter);
}

LiveScreen::~LiveScreen() {
  print_result(kLeave);
  if (saved_) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &*saved_);
}

bool LiveScreen::read_keys() {
  std::array<char, 64> keys{};
  const ssize_t count = saved_ ? ::read(STDIN_FILENO, keys.data(), keys.size()) : 0;
  for (const char key :
       std::string_view(keys.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
    quit_ |= key == 'q';
    // The arrow keys end in A and B.
    first_line_ += key == 'j' || key == 'B' ? 1 : key == 'k' || key == 'A' ? -1 : 0;
  }
  return count > 0;
}

void LiveScreen::show(std::string_view text, std::string_view status) {
  winsize size{};
  const bool is_known = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0;
  const std::ptrdiff_t rows = (is_known ? size.ws_row : 24) - 1;
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  const std::ptrdiff_t hidden = std::max<std::ptrdiff_t>(std::ssize(lines) - rows, 0);
  first_line_ = std::clamp<std::ptrdiff_t>(first_line_, 0, hidden);

  std::string screen = "\033[H";
  for (std::ptrdiff_t line = first_line_; line < first_line_ + rows; ++line) {
    screen += fmt::format("\033[K{}\n",
                          line < std::ssize(lines) ? lines[static_cast<std::size_t>(line)] : "");
  }
  screen += fmt::format("\033[K{}; q quits{}", status,
                        hidden > 0 ? fmt::format(", j and k scroll {} more lines", hidden) : "");
  quit_ |= !print_result(screen);
}

}  // namespace whystall
