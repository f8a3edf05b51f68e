#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace whystall {

// A file's lines, without what editors, terminals, mail and tickets put around them.
class PastedText {
 public:
  PastedText(std::string_view saved, std::string name);

  std::size_t size() const { return lines_.size(); }
  const std::string& operator[](std::size_t line) const { return lines_[line]; }

  // The next line that is not blank, or size().
  std::size_t skip_blank(std::size_t line) const;
  std::optional<std::size_t> first_with_words() const;

  Failure error_at(std::size_t line, std::string_view what, std::string remedy = {}) const;

 private:
  std::string name_;
  std::vector<std::string> lines_;
};

}  // namespace whystall
