#pragma once

#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "view/style.h"

namespace whystall {

Style style_of(int descriptor);

// Fails if the text could not be written whole, as on a full disk.
Result<> print_result(std::string_view text);

// A line on standard error, if that is a terminal. It is erased again at the end.
class ProgressBar {
 public:
  explicit ProgressBar(Nanos total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(Nanos elapsed);

 private:
  Style style_;
  Nanos total_;
  std::size_t shown_ = 0;
};

}  // namespace whystall
