#include "collect/elf/elf_file.h"

#include <gelf.h>

namespace whystall {
namespace {

// The file is the job's, and libelf reads a whole section into our memory.
constexpr std::uint64_t kLargestTable = 8 << 20;

Elf* begin_reading(const Descriptor& file) {
  elf_version(EV_CURRENT);
  // Not mapped, since a file that shrinks under a mapping would kill us.
  return elf_begin(file.get(), ELF_C_READ, nullptr);
}

bool is_code(const GElf_Phdr& segment) {
  return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
}

bool is_small_enough(Elf* elf, const GElf_Shdr& table) {
  GElf_Shdr names{};
  return gelf_getshdr(elf_getscn(elf, table.sh_link), &names) != nullptr &&
         (names.sh_flags & SHF_COMPRESSED) == 0 &&
         std::max(table.sh_size, names.sh_size) <= kLargestTable;
}

}  // namespace

ElfFile::ElfFile(const Descriptor& file) : elf_(begin_reading(file)) {}

ElfFile::~ElfFile() { elf_end(elf_); }

void ElfFile::for_each_symbol(bool with_hidden,
                              const std::function<void(const Symbol&)>& visit) const {
  for (Elf_Scn* section = nullptr; elf_ && (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr table{};
    if (!gelf_getshdr(section, &table)) continue;
    const bool wanted = table.sh_type == SHT_DYNSYM || (with_hidden && table.sh_type == SHT_SYMTAB);
    Elf_Data* data =
        wanted && is_small_enough(elf_, table) ? elf_getdata(section, nullptr) : nullptr;
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (symbol.st_shndx == SHN_UNDEF) continue;
      if (const char* name = elf_strptr(elf_, table.sh_link, symbol.st_name))
        visit({name, symbol.st_value, GELF_ST_TYPE(symbol.st_info) == STT_FUNC});
    }
  }
}

std::optional<std::uint64_t> ElfFile::offset_of_code(std::uint64_t address) const {
  GElf_Phdr segment{};
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    if (is_code(segment) && address >= segment.p_vaddr &&
        address - segment.p_vaddr < segment.p_filesz) {
      return address - segment.p_vaddr + segment.p_offset;
    }
  }
  return std::nullopt;
}

std::uint64_t ElfFile::linked_origin() const {
  GElf_Phdr segment{};
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    if (is_code(segment)) return segment.p_vaddr - segment.p_offset;
  }
  return 0;
}

}  // namespace whystall
