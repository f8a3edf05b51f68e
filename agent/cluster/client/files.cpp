#include "cluster/client/files.h"

#include <filesystem>

#include "base/files.h"
#include "cluster/summaries/summaries.h"

namespace whystall {
namespace {

namespace fs = std::filesystem;

// A working directory has JSON files of its own beside the epilog's folders.
Result<std::vector<std::string>> summary_files_in(const fs::path& folder, bool may_descend,
                                                  std::vector<Error>& errors) {
  std::vector<std::string> files;
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code unused;
    if (entry->path().extension() == ".json" && entry->is_regular_file(unused))
      files.push_back(entry->path());
    if (may_descend && entry->path().filename().string().starts_with("whystall-") &&
        entry->is_directory(unused))
      folders.push_back(entry->path());
  }
  if (error) return fail_errno("read " + folder.string(), error.value());
  if (!folders.empty()) files.clear();
  for (const fs::path& inner : folders) {
    if (const auto more = summary_files_in(inner, false, errors)) {
      files.insert(files.end(), more->begin(), more->end());
    } else {
      errors.push_back(more.error());
    }
  }
  std::ranges::sort(files);
  return files;
}

Result<std::vector<NodeSummary>> summaries_in_file(const std::string& path) {
  return read_file(path).and_then([&](const std::string& text) {
    return parse_summaries(text).map_error([&](Error error) {
      error.what.insert(0, "cannot use " + path + ": ");
      return error;
    });
  });
}

}  // namespace

Result<ClusterFacts> read_summaries(const std::vector<std::string>& paths) {
  std::vector<NodeSummary> summaries;
  std::vector<Error> errors;
  for (const std::string& path : paths) {
    std::error_code error;
    const bool is_folder = fs::is_directory(path, error);
    if (error == std::errc::no_such_file_or_directory)
      return fail(ErrorKind::bad_input, "there is no " + path, "give a whystall-JOB folder");
    const auto files = is_folder ? summary_files_in(path, true, errors) : std::vector{path};
    if (!files) return Failure(files.error());
    for (const std::string& file : *files) {
      auto more = summaries_in_file(file);
      if (more) {
        std::ranges::move(*more, std::back_inserter(summaries));
      } else if (is_folder) {
        errors.push_back(more.error());
      } else {
        return Failure(more.error());
      }
    }
  }
  if (summaries.empty() && !errors.empty()) return Failure(errors[0]);
  if (summaries.empty())
    return fail(ErrorKind::bad_input, "there is no NODE.json in " + paths.at(0),
                "give a whystall-JOB folder that the epilog has left, or the folder above it");
  ClusterFacts facts = join_summaries(std::move(summaries));
  for (const Error& error : errors)
    facts.failures.push_back({"summaries", error.what, error.remedy, true});
  return facts;
}

}  // namespace whystall
