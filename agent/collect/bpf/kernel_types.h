#pragma once

#include <bpf/btf.h>

#include <optional>
#include <string_view>

#include "base/owned.h"
#include "collect/bpf/object.h"

namespace whystall {

// Asks the running kernel what it has. Vendors backport, so its version number says little.
class KernelTypes {
 public:
  static Result<KernelTypes> load();

  bool has_tracepoint(std::string_view name) const;
  std::size_t argument_count(std::string_view tracepoint) const;  // 0 if there is no such one
  std::optional<std::uint32_t> enumerator(std::string_view name) const;

  // The members of every enum whose name ends in `suffix`.
  std::vector<std::pair<std::string, std::uint32_t>> enumerators_in(std::string_view suffix) const;

 private:
  template <typename Visit>
  void visit_enumerators(Visit visit) const;
  __s32 tracepoint_type(std::string_view name) const;

  Owned<btf, btf__free> types_;
};

}  // namespace whystall
