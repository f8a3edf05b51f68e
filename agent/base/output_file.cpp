#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "base/time.h"

namespace whystall {
namespace {

constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;

Result<> give_to_sudo_user(int file, const std::string& path) {
  const auto id_in = [](const char* variable) {
    const char* text = std::getenv(variable);
    return parse_number<uid_t>(text ? text : "");
  };
  const auto user = id_in("SUDO_UID");
  const auto group = id_in("SUDO_GID");
  if (::geteuid() != 0 || !user || !group) return {};
  if (::fchown(file, *user, *group) == 0 || errno != EDQUOT) return {};  // it may stay root's
  return fail_errno("write " + path, errno, "free some space, or write it elsewhere");
}

// A file that was there before would keep its mode. Devices and pipes are left as they are.
bool make_private(int file) {
  struct stat facts {};
  return ::fstat(file, &facts) == 0 && (!S_ISREG(facts.st_mode) || ::fchmod(file, kPrivate) == 0);
}

// From now on, whatever else is printed goes to standard error.
Descriptor take_standard_output() {
  Descriptor taken(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  std::fflush(stdout);
  return taken && ::dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 ? std::move(taken) : Descriptor();
}

}  // namespace

bool OutputFile::is_standard_output(std::string_view path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1";
}

Result<OutputFile> OutputFile::create(const std::string& path, Readers readers) {
  if (path.empty()) return fail(ErrorKind::bad_input, "a file's name is empty", "give it one");
  constexpr int kWriting = O_WRONLY | O_CREAT | O_CLOEXEC;
  OutputFile output(path);
  struct stat facts {};
  if (is_standard_output(path)) {
    output.path_ = "standard output";
    output.file_ = take_standard_output();
    // If this fails, the caller has chosen the readers.
    if (output.file_) make_private(output.file_.get());
  } else if (readers != Readers::process && ::lstat(path.c_str(), &facts) == 0 &&
             !S_ISREG(facts.st_mode)) {
    output.file_ = Descriptor(::open(path.c_str(), kWriting, kPrivate));
    if (output.file_ && !make_private(output.file_.get()))
      return fail_errno("make " + path + " private", errno, "name a file of your own");
    std::ignore = output.file_ && ::ftruncate(output.file_.get(), 0);  // a pipe has no length
  } else {
    const std::string draft =
        path + std::string(kUnfinished) + std::to_string(unix_now() % kSecond);
    output.file_ = Descriptor(::open(draft.c_str(), kWriting | O_EXCL, kPrivate));
    if (output.file_) output.draft_ = draft;
  }
  if (!output.file_) {
    const bool is_misnamed = errno == ENOENT || errno == ENOTDIR || errno == EISDIR;
    Failure failure = fail_errno(
        "write " + path, errno, "name a file in a folder that has room, and that you may write to");
    if (is_misnamed) failure.value().kind = ErrorKind::bad_input;
    return failure;
  }
  if (output.draft_.empty() || readers == Readers::process) return output;
  return give_to_sudo_user(output.file_.get(), path).map([&] { return std::move(output); });
}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : path_(std::move(other.path_)),
      draft_(std::exchange(other.draft_, {})),
      file_(std::move(other.file_)) {}

OutputFile::~OutputFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

Result<> OutputFile::write(std::string_view bytes) { return write_all(file_.get(), bytes, path_); }

Result<> OutputFile::sync() {
  // Pipes and terminals have nothing to sync.
  if (::fdatasync(file_.get()) == 0 || errno == EINVAL || errno == EROFS) return {};
  return fail_errno("write " + path_, errno, "free some space, or write it elsewhere");
}

Result<> OutputFile::publish(Earlier earlier) {
  if (draft_.empty()) return {};
  if (earlier == Earlier::keep && std::rename(path_.c_str(), (path_ + ".old").c_str()) != 0 &&
      errno != ENOENT) {
    return fail_errno("keep " + path_ + " as " + path_ + ".old", errno, "choose another name");
  }
  if (std::rename(draft_.c_str(), path_.c_str()) != 0)
    return fail_errno("write " + path_, errno, "choose another name");
  draft_.clear();
  return {};
}

}  // namespace whystall
