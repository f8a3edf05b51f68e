// A FUSE passthrough that sleeps on demand.
//
//   slowfs BACKING CONTROL direct|cached MOUNTPOINT [FUSE OPTIONS]
//
// CONTROL is a file that holds a Delays. It is mapped, so the delays can change while mounted.
// `direct` bypasses the page cache and caches attributes; `cached` does the opposite.
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string>

namespace {

struct Delays {
  std::atomic<std::uint32_t> read_us, write_us, getattr_us, tail_every, tail_us, fail_reads;
};

std::string backing;
const Delays* delays = nullptr;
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

}  // namespace

int main(int count, char** arguments) {
  if (count < 5) {
    std::fputs("usage: slowfs BACKING CONTROL direct|cached MOUNTPOINT [FUSE OPTIONS]\n", stderr);
    return 2;
  }
  backing = arguments[1];
  direct = std::string_view(arguments[3]) == "direct";
  const void* mapped =
      ::mmap(nullptr, sizeof(Delays), PROT_READ, MAP_SHARED, ::open(arguments[2], O_RDONLY), 0);
  if (mapped == MAP_FAILED) {
    std::perror(arguments[2]);
    return 1;
  }
  delays = static_cast<const Delays*>(mapped);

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
