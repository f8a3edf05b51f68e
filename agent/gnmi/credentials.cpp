#include "gnmi/credentials.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include <fmt/core.h>

#include "base/descriptor.h"
#include "base/files.h"

namespace whystall::gnmi {
namespace {

// This leaves room for a large bundle of authorities.
constexpr std::size_t kLargestSecretFile = 4 << 20;

Result<std::string> read_without_waiting(const std::string& path, const std::string& key) {
  // Only plain files are read. A pipe could block the thread that all switches share, and could not
  // be read again for the next connection.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return fail_errno("read its " + key, errno);
  if (struct stat facts{}; ::fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode))
    return fail(ErrorKind::bad_input, "its " + key + " is not a plain file");
  return read_all(file.get(), "its " + key, kLargestSecretFile);
}

// gRPC allows only printable ASCII in a header.
bool fits_a_header(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

}  // namespace

Result<Credentials> read_credentials(const SwitchConfig& config) {
  const auto mistake = [&](std::string_view what, std::string remedy) {
    return fail(ErrorKind::bad_input, fmt::format("switch '{}': {}", config.name, what),
                std::move(remedy));
  };
  Credentials read;
  struct Source {
    std::string key;
    const std::string& path;
    std::string& text;
  };
  for (const Source& source : {Source{"password_file", config.password_file, read.password},
                               Source{"tls.ca_file", config.tls.authority, read.authorities},
                               Source{"tls.cert_file", config.tls.certificate, read.certificate},
                               Source{"tls.key_file", config.tls.key, read.key}}) {
    const bool is_tls = source.key.starts_with("tls.");
    if (source.path.empty() || (is_tls && config.clear_text)) continue;
    auto text = read_without_waiting(source.path, source.key);
    if (!text) return mistake(text.error().what, "check the path, and that this user may read it");
    if (const auto pem = check_pem(*text, "its " + source.key); is_tls && !pem)
      return mistake(pem.error().what, pem.error().remedy);
    source.text = std::move(*text);
  }
  read.password = secret_line(read.password);
  if (!fits_a_header(config.username) || !fits_a_header(read.password) ||
      read.password.empty() != config.password_file.empty()) {
    return mistake("its username or password cannot be sent",
                   "each must be one line of printable ASCII");
  }
  return read;
}

}  // namespace whystall::gnmi
