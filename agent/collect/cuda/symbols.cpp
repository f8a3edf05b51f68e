#include "collect/cuda/symbols.h"

#include <gelf.h>

#include <optional>

#include "base/owned.h"

namespace whystall {
namespace {

// The file is the job's, and libelf reads a whole section into our memory.
constexpr std::uint64_t kLargestTable = 8 << 20;
// Well above the number that we know, and within the byte that numbers them in ws_probe.
constexpr std::size_t kMostFunctions = 128;

std::optional<std::uint64_t> offset_of_code(Elf* elf, std::uint64_t address) {
  GElf_Phdr segment{};
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && address >= segment.p_vaddr &&
        address - segment.p_vaddr < segment.p_filesz) {
      return address - segment.p_vaddr + segment.p_offset;
    }
  }
  return std::nullopt;
}

bool is_small_enough(Elf* elf, const GElf_Shdr& table) {
  GElf_Shdr names{};
  return gelf_getshdr(elf_getscn(elf, table.sh_link), &names) != nullptr &&
         (names.sh_flags & SHF_COMPRESSED) == 0 &&
         std::max(table.sh_size, names.sh_size) <= kLargestTable;
}

}  // namespace

std::map<std::uint64_t, const CudaFunction*> find_functions_in(const Descriptor& file,
                                                               bool with_hidden) {
  std::map<std::uint64_t, const CudaFunction*> found;
  elf_version(EV_CURRENT);
  // Not mapped, since a file that shrinks under a mapping would kill us.
  const Owned<Elf, elf_end> elf(elf_begin(file.get(), ELF_C_READ, nullptr));
  for (Elf_Scn* section = nullptr; elf && (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr table{};
    if (!gelf_getshdr(section, &table)) continue;
    const bool wanted = table.sh_type == SHT_DYNSYM || (with_hidden && table.sh_type == SHT_SYMTAB);
    Elf_Data* data =
        wanted && is_small_enough(elf.get(), table) ? elf_getdata(section, nullptr) : nullptr;
    GElf_Sym symbol{};
    for (int i = 0; found.size() < kMostFunctions && gelf_getsym(data, i, &symbol) != nullptr;
         ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const char* name = elf_strptr(elf.get(), table.sh_link, symbol.st_name);
      const CudaFunction* function = name ? find_cuda_function(name) : nullptr;
      if (!function) continue;
      if (const auto offset = offset_of_code(elf.get(), symbol.st_value))
        found.emplace(*offset, function);
    }
  }
  return found;
}

}  // namespace whystall
