#include "cli/outputs.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

namespace whystall {
namespace {

bool is_same_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::exists(a, error)) return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  return fs::absolute(a, error).lexically_normal() == fs::absolute(b, error).lexically_normal();
}

}  // namespace

Result<> check_outputs(const Options& options) {
  if (OutputFile::is_standard_output(options.record.value_or("")) && ::isatty(STDOUT_FILENO) != 0)
    return fail(ErrorKind::bad_input, "a recording is not text, and this is a terminal",
                "name a file, or send standard output to one");
  std::vector<std::string> taken = options.files;
  for (const auto& input : {options.from, options.baseline, options.config_file,
                            options.cluster.token_file, options.cluster.password_file}) {
    if (input) taken.push_back(*input);
  }
  const TlsFiles& tls = options.cluster.tls;
  for (const std::string& input : {tls.authority, tls.certificate, tls.key}) {
    if (!input.empty()) taken.push_back(input);
  }
  std::string_view on_standard_output = options.json ? "--json" : "";
  for (const auto& [flag, path] : {std::pair{"--record", options.record},
                                   {"--html", options.html},
                                   {"--folded", options.folded},
                                   {"--perfetto", options.perfetto}}) {
    if (!path) continue;
    if (OutputFile::is_standard_output(*path)) {
      if (!on_standard_output.empty()) {
        return fail(ErrorKind::bad_input,
                    fmt::format("{} and {} cannot share standard output", on_standard_output, flag),
                    fmt::format("name a file for {}", flag));
      }
      on_standard_output = flag;
      continue;
    }
    for (const std::string& other : taken) {
      if (is_same_file(*path, other))
        return fail(ErrorKind::bad_input,
                    fmt::format("writing {} would overwrite {}", *path, other),
                    "give it a name of its own");
    }
    taken.push_back(*path);
  }
  return {};
}

Result<PageFile> PageFile::open(const Options& options, const std::optional<std::string>& path) {
  if (auto checked = check_outputs(options); !checked) return Failure(checked.error());
  PageFile page;
  if (!path) return page;
  return OutputFile::create(*path, OutputFile::Readers::owner).map([&](OutputFile&& file) {
    page.file_.emplace(std::move(file));
    return std::move(page);
  });
}

}  // namespace whystall
