#include "collect/bpf/kernel_types.h"

#include <span>

#include "host/prerequisites.h"

namespace whystall {

Result<KernelTypes> KernelTypes::load() {
  if (auto usable = check_bpf_usable(); !usable) return Failure(usable.error());
  capture_libbpf_log();
  KernelTypes kernel;
  kernel.types_.reset(btf__load_vmlinux_btf());
  if (!kernel.types_) {
    return fail(ErrorKind::unsupported, fail_errno("read the kernel's BTF", errno).value().what,
                "this kernel may be newer than this build of whystall: upgrade whystall");
  }
  return kernel;
}

bool KernelTypes::has_tracepoint(std::string_view name) const {
  const std::string type = "btf_trace_" + std::string(name);
  return btf__find_by_name_kind(types_.get(), type.c_str(), BTF_KIND_TYPEDEF) > 0;
}

// By its own name, since the enum may have none.
std::optional<std::uint32_t> KernelTypes::enumerator(std::string_view name) const {
  for (__u32 id = 1; id < btf__type_cnt(types_.get()); ++id) {
    const btf_type* type = btf__type_by_id(types_.get(), id);
    if (!btf_is_enum(type)) continue;
    for (const auto& member : std::span(btf_enum(type), btf_vlen(type))) {
      if (name == btf__name_by_offset(types_.get(), member.name_off)) return member.val;
    }
  }
  return std::nullopt;
}

}  // namespace whystall
