// Where a program serves, and the file of the Prometheus exporter toolkit that says to whom.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/keys.h"

namespace whystall {

struct ListenAddress {
  std::string host;  // empty is every address
  std::uint16_t port = 10470;

  bool operator==(const ListenAddress&) const = default;
};

// ":10470", "127.0.0.1:10470" or "[::1]:10470".
Result<ListenAddress> parse_listen_address(std::string_view text);

struct WebSettings {
  ListenAddress listen;
  std::string config_file;
};

Keys web_keys(WebSettings& settings);

// Certificates and keys are PEM text. With no certificate there is no TLS.
struct ServerTls {
  std::string certificate;
  std::string key;
  std::string client_authority;
  bool asks_for_certificate = false;
  bool requires_certificate = false;
  bool verifies_certificate = false;
  std::vector<std::string> allowed_names;
  int oldest_version = 2;  // of TLS 1.x
  int newest_version = 3;

  bool is_on() const { return !certificate.empty(); }
  bool operator==(const ServerTls&) const = default;
};

struct WebConfig {
  ServerTls tls;
  std::map<std::string, std::string> users;  // to their bcrypt hashes
  std::map<std::string, std::string> headers;

  bool operator==(const WebConfig&) const = default;
};

// Also reads the files that it names, relative to `path`. No error quotes a key or a hash.
Result<WebConfig> parse_web_config(std::string_view text, const std::string& path);
// Refuses a change that drops a protection, since the file may only be half written.
Result<> check_guards_remain(const WebConfig& before, const WebConfig& after,
                             const std::string& path);
// An empty path gives plain HTTP for anyone.
Result<WebConfig> load_web_config(const std::string& path);

}  // namespace whystall
