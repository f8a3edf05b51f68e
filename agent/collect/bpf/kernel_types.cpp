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

__s32 KernelTypes::tracepoint_type(std::string_view name) const {
  const std::string type = "btf_trace_" + std::string(name);
  return btf__find_by_name_kind(types_.get(), type.c_str(), BTF_KIND_TYPEDEF);
}

bool KernelTypes::has_tracepoint(std::string_view name) const { return tracepoint_type(name) > 0; }

std::size_t KernelTypes::argument_count(std::string_view tracepoint) const {
  const __s32 id = tracepoint_type(tracepoint);
  if (id <= 0) return 0;
  // A typedef of a pointer to a function, whose first argument is the tracer's own.
  const btf_type* type = btf__type_by_id(types_.get(), static_cast<__u32>(id));
  while (!btf_is_func_proto(type)) type = btf__type_by_id(types_.get(), type->type);
  return btf_vlen(type) - 1U;
}

template <typename Visit>
void KernelTypes::visit_enumerators(Visit visit) const {
  const auto name_at = [&](__u32 offset) { return btf__name_by_offset(types_.get(), offset); };
  for (__u32 id = 1; id < btf__type_cnt(types_.get()); ++id) {
    const btf_type* type = btf__type_by_id(types_.get(), id);
    if (!btf_is_enum(type)) continue;
    for (const auto& member : std::span(btf_enum(type), btf_vlen(type))) {
      visit(name_at(type->name_off), name_at(member.name_off),
            static_cast<std::uint32_t>(member.val));
    }
  }
}

// Searches all enums, since the one that has it may be anonymous.
std::optional<std::uint32_t> KernelTypes::enumerator(std::string_view name) const {
  std::optional<std::uint32_t> found;
  visit_enumerators([&](const char*, const char* member, std::uint32_t value) {
    if (!found && name == member) found = value;
  });
  return found;
}

std::vector<std::pair<std::string, std::uint32_t>> KernelTypes::enumerators_in(
    std::string_view suffix) const {
  std::vector<std::pair<std::string, std::uint32_t>> found;
  visit_enumerators([&](std::string_view type, const char* member, std::uint32_t value) {
    if (type.ends_with(suffix)) found.emplace_back(member, value);
  });
  return found;
}

}  // namespace whystall
