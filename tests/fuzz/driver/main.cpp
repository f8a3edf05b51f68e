// libFuzzer's entry points. libFuzzer ignores the arguments that begin with two dashes:
//   --list            prints the names of the harnesses
//   --harness=NAME    chooses one
//   --seeds=FOLDER    writes its seeds there first
#include <cstdint>
#include <fstream>
#include <iostream>
#include <span>

#include "fuzz/harness.h"

namespace {

const whystall::fuzz::Harness* chosen = nullptr;

std::string_view value_of(std::span<char*> arguments, std::string_view flag) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(flag)) return argument.substr(flag.size());
  }
  return {};
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  using namespace whystall::fuzz;
  const std::span arguments(*words, static_cast<std::size_t>(*count));
  const bool is_listing = arguments.back() == std::string_view("--list");
  for (const Harness* harness : kHarnesses) {
    if (is_listing) std::cout << harness->name << "\n";
    if (harness->name == value_of(arguments, "--harness=")) chosen = harness;
  }
  if (is_listing) std::exit(0);
  require(chosen != nullptr, "--harness names one of those in --list");
  if (const std::string folder(value_of(arguments, "--seeds=")); !folder.empty()) {
    int number = 0;
    for (const std::string& seed : chosen->seeds())
      std::ofstream(folder + "/seed-" + std::to_string(++number)) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
