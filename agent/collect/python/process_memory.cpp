#include "collect/python/process_memory.h"

#include <fcntl.h>

namespace whystall {

// The packaged unit forbids process_vm_readv.
Result<ProcessMemory> ProcessMemory::open(const HostDirectories& directories, Pid pid) {
  Descriptor file(::open(directories.of_process(pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail_errno("read its memory", errno);
  return ProcessMemory(std::move(file));
}

bool ProcessMemory::read(RemoteAddress address, void* into, std::size_t size) const {
  return ::pread(file_.get(), into, size, static_cast<off_t>(address)) ==
         static_cast<ssize_t>(size);
}

std::optional<std::string> ProcessMemory::bytes(RemoteAddress address, std::size_t size) const {
  std::string bytes(size, '\0');
  if (!read(address, bytes.data(), size)) return std::nullopt;
  return bytes;
}

}  // namespace whystall
