#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "config/url.h"

namespace whystall {

using NamedValues = std::vector<std::pair<std::string, std::string>>;

// PEM files; empty for the system's authorities, and for no certificate of our own.
struct TlsFiles {
  std::string authority;
  std::string certificate;
  std::string key;

  bool operator==(const TlsFiles&) const = default;
};

// What those files held when they were checked.
struct TlsTexts {
  std::string authority;
  std::string certificate;
  std::string key;

  bool operator==(const TlsTexts&) const = default;
};

// A server that we post to.
struct HttpTarget {
  Url url;
  NamedValues headers;
  std::string user;  // for basic authentication
  std::string password;
  TlsTexts tls;
  Nanos timeout = 10 * kSecond;

  bool operator==(const HttpTarget&) const = default;
};

// `name` is what an error calls the text.
Result<> check_pem(std::string_view text, const std::string& name);

// Reads each file once, so that a certificate and a key from one file belong together.
class PemFiles {
 public:
  Result<std::string> read(const std::string& path);

 private:
  std::map<std::string, std::string> texts_;
};

Result<TlsTexts> read_tls_files(const TlsFiles& files);

// The one line of a file that holds a token or a password; empty if it holds anything else.
std::string secret_line(std::string_view saved);
Result<std::string> read_secret(const std::string& path);

}  // namespace whystall
