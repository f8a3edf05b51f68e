#include "base/descriptor.h"

#include <poll.h>
#include <sys/resource.h>

namespace whystall {

void allow_many_descriptors() {
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

void poll_until(std::span<pollfd> watched, Nanos deadline) {
  const Nanos left = std::max<Nanos>(deadline - monotonic_now(), 0);
  const timespec timeout{left / kSecond, left % kSecond};
  ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
}

bool is_readable(int descriptor) {
  pollfd watched{descriptor, POLLIN, 0};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace whystall
