// A FUSE passthrough that sleeps on demand.
//
//   slowfs BACKING CONTROL direct|cached MOUNTPOINT [FUSE OPTIONS]
//
// CONTROL is a file that holds a Delays. It is mapped, so the delays can change while mounted.
// `direct` bypasses the page cache and caches attributes; `cached` does the opposite.
// If SLOWFS_TARGETS names a file that holds a Targets, reads and attributes go through those.
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "../stand_in/targets.h"

namespace {

struct Delays {
  std::atomic<std::uint32_t> read_us, write_us, getattr_us, tail_every, tail_us, fail_reads;
};

std::string backing;
const Delays* delays = nullptr;
Targets* targets = nullptr;
bool direct = false;
std::atomic<std::uint32_t> reads;

int result_of(ssize_t value) { return value < 0 ? -errno : static_cast<int>(value); }
int descriptor(const fuse_file_info* file) { return static_cast<int>(file->fh); }

void pause_for(std::uint32_t microseconds) {
  if (microseconds > 0) ::usleep(microseconds);
}

void* configure(fuse_conn_info* /*connection*/, fuse_config* config) {
  config->direct_io = direct ? 1 : 0;
  config->kernel_cache = direct ? 0 : 1;
  config->entry_timeout = config->attr_timeout = direct ? 3600 : 0;
  return nullptr;
}

int get_attributes(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  pause_for(delays->getattr_us);
  if (targets) targets->metadata.call(0);
  return result_of(::lstat((backing + path).c_str(), status));
}

int open_file(const char* path, fuse_file_info* file) {
  const int opened = result_of(::open((backing + path).c_str(), file->flags & O_ACCMODE));
  file->fh = static_cast<std::uint64_t>(opened);
  return opened < 0 ? opened : 0;
}

int read_file(const char* /*path*/, char* data, size_t size, off_t offset, fuse_file_info* file) {
  if (delays->fail_reads != 0) return -EIO;
  const std::uint32_t every = delays->tail_every;
  pause_for(every > 0 && ++reads % every == 0 ? delays->tail_us : delays->read_us);
  if (targets) targets->holding(offset).call(size);
  return result_of(::pread(descriptor(file), data, size, offset));
}

int write_file(const char* /*path*/, const char* data, size_t size, off_t offset,
               fuse_file_info* file) {
  pause_for(delays->write_us);
  return result_of(::pwrite(descriptor(file), data, size, offset));
}

int close_file(const char* /*path*/, fuse_file_info* file) {
  return result_of(::close(descriptor(file)));
}

template <typename T>
T* map_file(const char* path) {
  void* mapped =
      ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, ::open(path, O_RDWR), 0);
  if (mapped != MAP_FAILED) return static_cast<T*>(mapped);
  std::perror(path);
  std::_Exit(1);
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 5) {
    std::fputs("usage: slowfs BACKING CONTROL direct|cached MOUNTPOINT [FUSE OPTIONS]\n", stderr);
    return 2;
  }
  backing = arguments[1];
  direct = std::string_view(arguments[3]) == "direct";
  delays = map_file<Delays>(arguments[2]);
  if (const char* path = ::secure_getenv("SLOWFS_TARGETS")) targets = map_file<Targets>(path);

  fuse_operations operations{};
  operations.init = configure;
  operations.getattr = get_attributes;
  operations.open = open_file;
  operations.read = read_file;
  operations.write = write_file;
  operations.release = close_file;
  arguments[3] = arguments[0];
  return fuse_main(count - 3, arguments + 3, &operations, nullptr);
}
