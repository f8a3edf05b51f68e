#include "collect/bpf/object.h"

#include <bpf/bpf.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include <spdlog/spdlog.h>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/owned.h"
#include "base/text.h"

namespace whystall {
namespace {

// Bounds our memory. It is room for the snapshots of over 100,000 threads.
constexpr std::size_t kMaxIteratorOutput = std::size_t{64} << 20;

[[gnu::format(printf, 2, 0)]] int log_message(libbpf_print_level level, const char* format,
                                              va_list arguments) {
  if (level == LIBBPF_DEBUG || !spdlog::should_log(spdlog::level::debug)) return 0;
  char* text = nullptr;
  if (::vasprintf(&text, format, arguments) < 0) return 0;
  const Owned<char, std::free> owner(text);
  for (const std::string_view line : split(text, "\n")) spdlog::debug("{}", line);
  return 0;
}

Result<Link> attach_program(bpf_program* program) {
  Link link(bpf_program__attach(program));
  if (!link) return fail_errno(std::string("attach ") + bpf_program__section_name(program), errno);
  return link;
}

}  // namespace

void capture_libbpf_log() { libbpf_set_print(log_message); }

Failure load_failure(int error_number) {
  if (error_number == ESRCH) {
    return fail(ErrorKind::unsupported, "this kernel lacks its tracepoints, or the BTF for them",
                "use a newer kernel; --log.level=debug names the tracepoint");
  }
  return fail(
      ErrorKind::unsupported, fail_errno("load the BPF programs", error_number).value().what,
      error_number == EPERM
          ? "run outside any user namespace, under a seccomp or AppArmor profile that allows bpf"
          : "whystall needs Linux 5.15 or later; --log.level=debug shows the kernel's reason");
}

std::vector<bpf_program*> programs_of(const bpf_object* object) {
  std::vector<bpf_program*> programs;
  for (bpf_program* next = nullptr; (next = bpf_object__next_program(object, next)) != nullptr;) {
    programs.push_back(next);
  }
  return programs;
}

Result<> run_once(const bpf_program* program) {
  bpf_test_run_opts options{};
  options.sz = sizeof(options);
  if (const int error = bpf_prog_test_run_opts(bpf_program__fd(program), &options))
    return fail_errno(std::string("run the BPF program ") + bpf_program__name(program), -error);
  return {};
}

Result<> Hooks::set_attached(bool wanted) {
  if (!wanted) links_.clear();
  if (!wanted || attached()) return {};
  std::vector<Link> links;
  for (bpf_program* program : programs_) {
    if (!bpf_program__autoload(program)) continue;
    auto link = attach_program(program);
    if (!link) return Failure(link.error());
    links.push_back(std::move(*link));
  }
  links_ = std::move(links);
  return {};
}

Result<Iterator> Iterator::attach(bpf_program* program) {
  return attach_program(program).map([](Link link) {
    Iterator iterator;
    iterator.link_ = std::move(link);
    return iterator;
  });
}

Result<std::string> Iterator::run() const {
  const Descriptor pass(bpf_iter_create(bpf_link__fd(link_.get())));
  if (!pass) return fail_errno("start a BPF iterator", errno);
  return read_all(pass.get(), "a BPF iterator", kMaxIteratorOutput);
}

}  // namespace whystall
