#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/result.h"

namespace whystall {

// A file that takes its name only when it is published, so that a failure spoils no earlier one.
// A device, a pipe or a link is written in place. "-" is standard output, which the file then has
// to itself: what the program prints afterwards goes to standard error.
class OutputFile {
 public:
  static constexpr std::string_view kUnfinished = ".unfinished";

  // Outputs hold the data of jobs, so only their owner may read them. Under sudo, an `owner` file
  // is given to the user who ran sudo, while a `process` file stays root's.
  enum class Readers { process, owner };
  enum class Earlier { replace, keep };  // as NAME.old

  static bool is_standard_output(std::string_view path);
  static Result<OutputFile> create(const std::string& path, Readers readers);
  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  Result<> write(std::string_view bytes);
  Result<> sync();
  // Gives the file its name. Writing may go on afterwards.
  Result<> publish(Earlier earlier = Earlier::replace);

 private:
  explicit OutputFile(std::string path) : path_(std::move(path)) {}

  std::string path_;
  std::string draft_;
  Descriptor file_;
};

}  // namespace whystall
