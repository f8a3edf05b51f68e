#pragma once

#include <bpf/btf.h>

#include <optional>
#include <string_view>

#include "collect/bpf/object.h"

namespace whystall {

// Asks the running kernel what it has. Vendors backport, so its version number says little.
class KernelTypes {
 public:
  static Result<KernelTypes> load();

  bool has_tracepoint(std::string_view name) const;
  std::optional<std::uint32_t> enumerator(std::string_view name) const;

 private:
  std::unique_ptr<btf, Destroyer<btf__free>> types_;
};

}  // namespace whystall
