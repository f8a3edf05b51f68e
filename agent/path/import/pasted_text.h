#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace whystall {

inline constexpr std::string_view kCopyItWhole = "copy the report again, whole";

// A file's lines, without what editors, terminals, mail and tickets put around them.
class PastedText {
 public:
  PastedText(std::string_view saved, std::string name);

  std::size_t size() const { return lines_.size(); }
  // Empty past the end.
  std::string_view operator[](std::size_t line) const {
    return line < size() ? lines_[line] : std::string_view();
  }

  // The next line that is not blank, or size().
  std::size_t after(std::size_t line) const;
  // A shell's prompt does not count.
  std::optional<std::size_t> first_with_words() const { return first_with_words_; }

  Failure error_at(std::size_t line, std::string_view what,
                   std::string_view remedy = kCopyItWhole) const;

 private:
  std::string name_;
  std::vector<std::string> lines_;
  std::optional<std::size_t> first_with_words_;
};

}  // namespace whystall
