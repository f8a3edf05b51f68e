#pragma once

#include <termios.h>

#include <optional>
#include <string>

namespace whystall {

// Takes over the terminal, and puts it back as it was.
class LiveScreen {
 public:
  // Whether standard output is a terminal that can be redrawn, with us in its foreground.
  static bool is_possible();

  LiveScreen();
  ~LiveScreen();
  LiveScreen(const LiveScreen&) = delete;
  LiveScreen& operator=(const LiveScreen&) = delete;

  // Takes the keys pressed so far. Returns whether the text should be shown again.
  bool read_keys();
  bool wants_to_quit() const { return quit_; }

  // As much of the text as fits, above a line of status.
  void show(std::string_view text, std::string_view status);

 private:
  std::optional<termios> saved_;
  std::ptrdiff_t first_line_ = 0;
  bool quit_ = false;
};

}  // namespace whystall
