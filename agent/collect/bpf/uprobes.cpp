#include "collect/bpf/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>

#include "host/fields.h"
#include "host/prerequisites.h"

namespace whystall {
namespace {

// BPF_TRACE_UPROBE_MULTI, which the headers of older kernels lack.
constexpr auto kUprobeMulti = static_cast<bpf_attach_type>(48);

std::uint64_t as_number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// BPF_LINK_CREATE's part of bpf_attr, as Linux 6.6 has it.
int create_multi_link(int program, std::uint32_t pid, const char* path, const UprobeSites& sites) {
  const struct {
    std::uint32_t program, target, attach_type, link_flags;
    std::uint64_t path, offsets, reference_counters, cookies;
    std::uint32_t count, flags, pid, unused;
  } request{.program = static_cast<std::uint32_t>(program),
            .attach_type = kUprobeMulti,
            .path = as_number(path),
            .offsets = as_number(sites.offsets.data()),
            .cookies = as_number(sites.cookies.data()),
            .count = static_cast<std::uint32_t>(sites.offsets.size()),
            .pid = pid};
  return static_cast<int>(::syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request)));
}

// Until Linux 6.10 these links saw only one thread of a process. The fix also made the kernel
// refuse a negative PID, which can be tested: a link to "/" then fails with EINVAL instead of
// EBADF.
bool has_working_multi_links() {
  const std::array<bpf_insn, 2> nothing{
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{};
  options.sz = sizeof(options);
  options.expected_attach_type = kUprobeMulti;
  const Descriptor program(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", nothing.data(),
                                         nothing.size(), &options));
  const auto refusal = [&](std::uint32_t pid) {
    return Descriptor(create_multi_link(program.get(), pid, "/", {{0}, {0}})) ? 0 : errno;
  };
  return program && refusal(0) == EBADF && refusal(~0U) == EINVAL;
}

}  // namespace

Result<UprobeAttacher> UprobeAttacher::detect() {
  UprobeAttacher attacher;
  attacher.has_multi_links_ = has_working_multi_links();
  if (attacher.has_multi_links_) return attacher;
  const auto type = read_number("/sys/bus/event_source/devices/uprobe/type");
  if (!type) {
    return fail(ErrorKind::unsupported, "this kernel has no uprobes",
                "use one with CONFIG_UPROBE_EVENTS");
  }
  attacher.perf_type_ = static_cast<std::uint32_t>(*type);
  return check_privileges("set uprobes on this kernel", {kMayAdminister}).map([&] {
    return attacher;
  });
}

void UprobeAttacher::prepare(bpf_program* program) const {
  if (has_multi_links_) bpf_program__set_expected_attach_type(program, kUprobeMulti);
}

Result<> UprobeAttacher::attach(const bpf_program* program, Pid pid, const Descriptor& file,
                                const UprobeSites& sites, std::vector<Descriptor>& links) const {
  if (sites.offsets.empty()) return {};
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  const auto keep = [&](int link) -> Result<> {
    if (link < 0) return fail_errno("attach a uprobe", errno);
    links.emplace_back(link);
    return {};
  };
  if (has_multi_links_)
    return keep(create_multi_link(bpf_program__fd(program), pid, path.c_str(), sites));

  for (std::size_t i = 0; i < sites.offsets.size(); ++i) {
    perf_event_attr wanted{};
    wanted.type = perf_type_;
    wanted.size = sizeof(wanted);
    wanted.config1 = as_number(path.c_str());
    wanted.config2 = sites.offsets[i];
    const Descriptor event(static_cast<int>(
        ::syscall(SYS_perf_event_open, &wanted, pid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
    bpf_link_create_opts options{};
    options.sz = sizeof(options);
    options.perf_event.bpf_cookie = sites.cookies[i];
    auto kept = keep(
        event ? bpf_link_create(bpf_program__fd(program), event.get(), BPF_PERF_EVENT, &options)
              : -1);
    if (!kept) return kept;
  }
  return {};
}

}  // namespace whystall
