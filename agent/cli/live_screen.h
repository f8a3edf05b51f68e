#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stall/view/top/keys.h"

namespace whystall {

// Takes over the terminal, and puts it back as it was, even on a fatal signal. One at a time.
class LiveScreen {
 public:
  // Whether standard output is a terminal that can be redrawn, with us in its foreground.
  static bool is_possible();

  LiveScreen();
  ~LiveScreen();
  LiveScreen(const LiveScreen&) = delete;
  LiveScreen& operator=(const LiveScreen&) = delete;

  static std::size_t rows();
  // Readable when a key has been pressed; negative if there is no keyboard.
  static int keyboard();
  std::vector<Keystroke> take_keys();
  void draw(const std::vector<std::string>& lines);
  bool is_gone() const { return is_gone_; }

 private:
  std::string shown_;
  bool is_gone_ = false;
};

// A text that scrolls, above a line of status.
class Pager {
 public:
  // Takes the keys pressed so far. Returns whether the text should be shown again.
  bool read_keys();
  bool wants_to_quit() const { return quit_ || screen_.is_gone(); }
  void show(std::string_view text, std::string_view status);

 private:
  LiveScreen screen_;
  std::ptrdiff_t first_line_ = 0;
  bool quit_ = false;
};

}  // namespace whystall
