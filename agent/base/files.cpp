#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>

#include <array>
#include <cerrno>

#include "base/descriptor.h"
#include "base/owned.h"
#include "base/units.h"

namespace whystall {

Result<std::string> read_all(int descriptor, const std::string& name, std::size_t limit) {
  std::string content;
  std::array<char, 32768> buffer;
  while (true) {
    const ssize_t size = ::read(descriptor, buffer.data(), buffer.size());
    if (size == 0) return content;
    // A BPF iterator returns EAGAIN when it has visited many objects without any output.
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (size < 0) return fail_errno("read " + name, errno);
    content.append(buffer.data(), static_cast<std::size_t>(size));
    if (content.size() > limit) {
      return fail(ErrorKind::bad_input,
                  name + " is larger than " + format_bytes(static_cast<double>(limit)));
    }
  }
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail_errno("open " + path, errno);
  return read_all(file.get(), path, limit);
}

std::string read_or_empty(const std::string& path) { return read_file(path).value_or(""); }

Result<> write_all(int descriptor, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t size = ::write(descriptor, bytes.data(), bytes.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0)
      return fail_errno("write " + name, errno, "free some space, or write it elsewhere");
    bytes.remove_prefix(static_cast<std::size_t>(size));
  }
  return {};
}

std::vector<DirectoryEntry> list_directory(const std::string& path) {
  std::vector<DirectoryEntry> entries;
  const Owned<DIR, ::closedir> directory(::opendir(path.c_str()));
  if (!directory) return entries;
  while (const dirent* entry = ::readdir(directory.get())) {
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    entries.push_back({name, entry->d_ino, entry->d_type == DT_DIR});
  }
  return entries;
}

}  // namespace whystall
