#include "collect/python/process_memory.h"

#include <sys/uio.h>

#include <bit>
#include <cerrno>

namespace whystall {

Result<ProcessMemory> ProcessMemory::open(Pid pid) {
  const ProcessMemory memory(pid);
  char byte = 0;
  // The kernel checks our privileges before it finds that the address is bad.
  if (!memory.read(0, &byte, 1) && errno != EFAULT) return fail_errno("read its memory", errno);
  return memory;
}

// If a page has to come from a slow mount, this call lets go of the process's memory lock
// meanwhile. Reading /proc/PID/mem would hold it, and so stop the job at its next mmap or fork.
bool ProcessMemory::read(RemoteAddress address, void* into, std::size_t size) const {
  const iovec here{into, size};
  const iovec there{std::bit_cast<void*>(address), size};
  return ::process_vm_readv(static_cast<pid_t>(pid_), &here, 1, &there, 1, 0) ==
         static_cast<ssize_t>(size);
}

std::optional<std::string> ProcessMemory::bytes(RemoteAddress address, std::size_t size) const {
  std::string bytes(size, '\0');
  if (!read(address, bytes.data(), size)) return std::nullopt;
  return bytes;
}

}  // namespace whystall
