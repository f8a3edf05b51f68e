#include "cli/live_screen.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "base/text.h"
#include "cli/terminal.h"

namespace whystall {
namespace {

// The alternate screen, the cursor, and the wrapping of long lines.
constexpr std::string_view kEnter = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view kLeave = "\033[?7h\033[?25h\033[?1049l";

// The terminal is restored on these. SIGINT and SIGTERM are not here, since they end the command in
// the usual way.
constexpr std::array kFatalSignals{SIGHUP,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
                                   SIGSEGV, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};

std::optional<termios> saved_modes;  // where a signal handler can reach them

void restore_terminal() {
  [[maybe_unused]] const ssize_t written = ::write(STDOUT_FILENO, kLeave.data(), kLeave.size());
  if (saved_modes) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &*saved_modes);
}

void restore_and_die(int number) {
  restore_terminal();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void handle_fatal_signals(void (*handler)(int)) {
  for (const int number : kFatalSignals) {
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

winsize terminal_size() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size;
}

}  // namespace

bool LiveScreen::is_possible() {
  const char* type = std::getenv("TERM");
  const pid_t foreground = ::tcgetpgrp(STDOUT_FILENO);
  return ::isatty(STDOUT_FILENO) != 0 && (!type || std::string_view(type) != "dumb") &&
         (foreground <= 0 || foreground == ::getpgrp());
}

LiveScreen::LiveScreen() {
  handle_fatal_signals(restore_and_die);
  if (termios modes{}; ::tcgetattr(STDIN_FILENO, &modes) == 0) {
    saved_modes = modes;
    modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;  // Ctrl-Z would leave the terminal raw
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  is_gone_ = !print_result(kEnter);
}

LiveScreen::~LiveScreen() {
  restore_terminal();
  handle_fatal_signals(SIG_DFL);
  saved_modes.reset();
}

std::size_t LiveScreen::rows() { return terminal_size().ws_row > 0 ? terminal_size().ws_row : 24; }

int LiveScreen::keyboard() { return saved_modes ? STDIN_FILENO : -1; }

std::vector<Keystroke> LiveScreen::take_keys() {
  pollfd watched{keyboard(), POLLIN, 0};
  if (::poll(&watched, 1, 0) <= 0) return {};
  std::array<char, 1024> typed{};
  const ssize_t count = ::read(STDIN_FILENO, typed.data(), typed.size());
  is_gone_ |= (watched.revents & (POLLHUP | POLLERR)) != 0;
  return decode_keys({typed.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
}

void LiveScreen::draw(const std::vector<std::string>& lines) {
  const std::string screen = fmt::format("\033[H\033[K{}", fmt::join(lines, "\n\033[K"));
  // The width is part of the comparison, so that a resized terminal is redrawn.
  const std::string drawn = screen + std::to_string(terminal_size().ws_col);
  if (std::exchange(shown_, drawn) != drawn) is_gone_ |= !print_result(screen);
}

bool Pager::read_keys() {
  const std::vector<Keystroke> keys = screen_.take_keys();
  for (const Keystroke key : keys) {
    quit_ |= key == 'q';
    first_line_ += key == 'j' || key == kKeyDown ? 1 : key == 'k' || key == kKeyUp ? -1 : 0;
  }
  return !keys.empty();
}

void Pager::show(std::string_view text, std::string_view status) {
  const std::size_t rows = LiveScreen::rows() - 1;
  std::vector<std::string> lines;
  for (const std::string_view line : lines_of(text)) lines.emplace_back(line);
  const auto hidden = static_cast<std::ptrdiff_t>(lines.size() - std::min(lines.size(), rows));
  first_line_ = std::clamp<std::ptrdiff_t>(first_line_, 0, hidden);
  lines.erase(lines.begin(), lines.begin() + first_line_);
  lines.resize(rows);
  lines.push_back(
      fmt::format("{}; q quits{}", status,
                  hidden > 0 ? fmt::format(", j and k scroll {} more lines", hidden) : ""));
  screen_.draw(lines);
}

}  // namespace whystall
