#include "gnmi/credentials.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"

namespace whystall::gnmi {
namespace {

// This leaves room for a large bundle of authorities.
constexpr std::size_t kLargestSecretFile = 4 << 20;
constexpr Nanos kRenewEvery = kSecond;

Result<std::string> read_without_waiting(const std::string& path, const std::string& key) {
  // Only plain files are read. A pipe could not be read again for a later connection.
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

Result<Credentials> CredentialFiles::read_for(const SwitchConfig& config) {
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
    step_.begin(fmt::format("the {} of switch '{}'", source.key, config.name));
    const auto text = texts_.contains(source.path) ? texts_.at(source.path)
                                                   : read_without_waiting(source.path, source.key);
    if (!text) return mistake(text.error().what, "check the path, and that this user may read it");
    if (const auto pem = check_pem(*text, "its " + source.key); is_tls && !pem)
      return mistake(pem.error().what, pem.error().remedy);
    source.text = texts_[source.path] = *text;
  }
  read.password = secret_line(read.password);
  if (!fits_a_header(config.username) || !fits_a_header(read.password) ||
      read.password.empty() != config.password_file.empty()) {
    return mistake("its username or password cannot be sent",
                   "each must be one line of printable ASCII");
  }
  return read;
}

void CredentialRenewal::tend(Fleet& fleet) {
  if (auto renewed = reading_.take()) take(std::move(*renewed), fleet);
  if (reading_.is_begun() || monotonic_now() < due_) return;
  std::vector<SwitchConfig> waiting = fleet.unconnected();
  if (waiting.empty()) return;
  due_ = monotonic_now() + kRenewEvery;
  reading_.begin("a file of credentials", [waiting = std::move(waiting)](const ReadStep& step) {
    CredentialFiles files(step);
    Renewed renewed;
    for (const SwitchConfig& one : waiting) renewed.emplace(one.name, files.read_for(one));
    return renewed;
  });
}

void CredentialRenewal::take(Result<Renewed> renewed, Fleet& fleet) {
  const std::set<std::string> earlier = std::exchange(complaints_, {});
  const auto complain = [&](const Error& error) {
    complaints_.insert(error.what);
    if (!earlier.contains(error.what))
      spdlog::warn("the earlier credentials still hold: {}; {}", printable(error.what),
                   error.remedy);
  };
  if (!renewed) return complain(renewed.error());
  for (auto& [name, credentials] : *renewed) {
    if (credentials) {
      fleet.renew(name, std::move(*credentials));
    } else {
      complain(credentials.error());
    }
  }
}

}  // namespace whystall::gnmi
