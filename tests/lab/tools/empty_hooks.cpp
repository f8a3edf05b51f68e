// Attaches a program that does nothing to each tracepoint named, until it is killed.
//
//   empty_hooks TRACEPOINT...
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <span>

int main(int count, char** arguments) {
  const std::array<bpf_insn, 2> return_zero{
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  for (const char* name : std::span(arguments, static_cast<std::size_t>(count)).subspan(1)) {
    const bpf_prog_load_opts options{
        .sz = sizeof(options),
        .expected_attach_type = BPF_TRACE_RAW_TP,
        .attach_btf_id = static_cast<__u32>(libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP))};
    const int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", return_zero.data(),
                                      return_zero.size(), &options);
    if (program < 0 || bpf_raw_tracepoint_open(nullptr, program) < 0) {
      std::perror(name);
      return 1;
    }
  }
  ::pause();
}
