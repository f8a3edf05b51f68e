// The symbols of a job's program or library, which may be damaged or huge.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "base/descriptor.h"

struct Elf;

namespace whystall {

class ElfFile {
 public:
  struct Symbol {
    std::string_view name;
    std::uint64_t address = 0;  // as it was linked
    bool is_function = false;
  };

  // The descriptor must outlive this. A file that is not ELF has no symbols.
  explicit ElfFile(const Descriptor& file);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  // Visits those that it defines. `with_hidden` adds those that it does not export.
  void for_each_symbol(bool with_hidden, const std::function<void(const Symbol&)>& visit) const;

  std::optional<std::uint64_t> offset_of_code(std::uint64_t address) const;

  // What MappedFile::origin would be if the file were loaded where it was linked.
  std::uint64_t linked_origin() const;

 private:
  Elf* elf_;
};

}  // namespace whystall
