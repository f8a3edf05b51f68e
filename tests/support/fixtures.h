// Inputs for unit tests: a scratch directory, and seeded random text.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>

namespace whystall {

class ScratchTree {
 public:
  ScratchTree() : root_(std::filesystem::temp_directory_path() / "whystall-test-XXXXXX") {
    if (!::mkdtemp(root_.data())) std::abort();
  }
  ~ScratchTree() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }
  ScratchTree(const ScratchTree&) = delete;
  ScratchTree& operator=(const ScratchTree&) = delete;

  std::string path(const std::string& below) const { return root_ + "/" + below; }

  void write(const std::string& below, std::string_view content) const {
    std::filesystem::create_directories(std::filesystem::path(path(below)).parent_path());
    std::ofstream(path(below)) << content;
  }

 private:
  std::string root_;
};

class RandomText {
 public:
  std::size_t below(std::size_t limit) { return engine_() % limit; }

  std::string bytes(std::size_t longest) {
    std::string text(below(longest + 1), '\0');
    for (char& byte : text) byte = static_cast<char>(below(256));
    return text;
  }

  // The sample with a few pieces cut out, repeated or replaced.
  std::string damaged(std::string text) {
    for (std::size_t edits = 1 + below(4); edits > 0; --edits) {
      const std::size_t at = below(text.size() + 1);
      const std::string piece = below(2) == 0 ? bytes(3) : text.substr(below(text.size() + 1), 6);
      text.replace(at, below(8), piece);
    }
    return text;
  }

 private:
  std::mt19937_64 engine_{20261225};
};

}  // namespace whystall
