#include "collect/cuda/symbols.h"

#include "collect/elf/elf_file.h"

namespace whystall {
namespace {

// Well above the number that we know, and within the byte that numbers them in ws_probe.
constexpr std::size_t kMostFunctions = 128;

}  // namespace

std::map<std::uint64_t, const CudaFunction*> find_functions_in(const Descriptor& file,
                                                               bool with_hidden) {
  std::map<std::uint64_t, const CudaFunction*> found;
  const ElfFile elf(file);
  elf.for_each_symbol(with_hidden, [&](const ElfFile::Symbol& symbol) {
    if (!symbol.is_function || found.size() == kMostFunctions) return;
    const CudaFunction* function = find_cuda_function(symbol.name);
    if (!function) return;
    if (const auto offset = elf.offset_of_code(symbol.address)) found.emplace(*offset, function);
  });
  return found;
}

}  // namespace whystall
