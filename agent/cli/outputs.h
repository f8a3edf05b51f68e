// The files that flags name for writing.
#pragma once

#include <optional>

#include "base/output_file.h"
#include "cli/options.h"

namespace whystall {

// Refuses an output that would overwrite an input or another output, or share standard output.
Result<> check_outputs(const Options& options);

// The file of --html or --folded. It is opened first, so that a wrong name fails before any work is
// done.
class PageFile {
 public:
  static Result<PageFile> open(const Options& options, const std::optional<std::string>& path);

  template <typename MakePage>
  Result<> save(MakePage make_page) {
    if (!file_) return {};
    return file_->write(make_page()).and_then([&] { return file_->publish(); });
  }

 private:
  std::optional<OutputFile> file_;
};

}  // namespace whystall
