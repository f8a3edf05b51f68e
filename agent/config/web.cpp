#include "config/web.h"

#include <filesystem>

#include <fmt/format.h>

#include "base/text.h"
#include "config/http_target.h"

namespace whystall {
namespace {

// The least cost that bcrypt allows.
constexpr int kCheapestBcrypt = 4;
// One check at this cost takes seconds already.
constexpr int kDearestBcrypt = 16;

Result<> check_bcrypt_hash(const std::string& user, std::string_view hash) {
  constexpr std::size_t kLength = 60;
  constexpr std::string_view kDigits =
      "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  const bool has_form =
      hash.size() == kLength && matches_any(hash.substr(0, 4), {"$2a$", "$2b$", "$2y$"}) &&
      hash[6] == '$' && hash.find_first_not_of(kDigits, 7) == std::string_view::npos;
  const int cost = has_form ? parse_number<int>(hash.substr(4, 2)).value_or(0) : 0;
  if (cost >= kCheapestBcrypt && cost <= kDearestBcrypt) return {};
  return fail(ErrorKind::bad_input,
              fmt::format("the password of '{}' is not a bcrypt hash with a cost from {} to {}",
                          user, kCheapestBcrypt, kDearestBcrypt),
              "make one with: htpasswd -nBC 10 NAME");
}

Result<> add_user(WebConfig& config, const std::string& user, const std::string& hash) {
  // The error does not quote the name, which may be a whole line from htpasswd, hash included.
  if (user.empty() || user.find(':') != std::string::npos)
    return fail(ErrorKind::bad_input, "a user's name is empty, or has a colon",
                "write 'NAME: HASH'");
  if (!config.users.emplace(user, hash).second)
    return fail(ErrorKind::bad_input, fmt::format("'{}' is there twice", user));
  return check_bcrypt_hash(user, hash);
}

Result<> add_header(WebConfig& config, const std::string& name, const std::string& value) {
  const std::vector<std::string> allowed{"Content-Security-Policy", "Strict-Transport-Security",
                                         "X-Content-Type-Options", "X-Frame-Options",
                                         "X-XSS-Protection"};
  if (!matches_any(name, allowed))
    return fail(ErrorKind::bad_input, fmt::format("'{}' cannot be set", name),
                fmt::format("choose from {}", fmt::join(allowed, ", ")));
  if (value.empty()) return {};
  if (!is_header_value(value)) return fail(ErrorKind::bad_input, name + " is not one line of text");
  config.headers[name] = value;
  return {};
}

Result<> set_client_auth(ServerTls& tls, const std::string& type) {
  const std::vector<std::string> types{"NoClientCert", "RequestClientCert", "RequireAnyClientCert",
                                       "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"};
  if (!matches_any(type, types))
    return fail(ErrorKind::bad_input, fmt::format("'{}' is unknown", type),
                fmt::format("choose from {}", fmt::join(types, ", ")));
  tls.asks_for_certificate = type != types[0];
  tls.requires_certificate = type.starts_with("Require");
  tls.verifies_certificate = matches_glob(type, "*Verify*");
  return {};
}

Result<int> parse_tls_version(const std::string& text) {
  if (matches_any(text, {"TLS10", "TLS11", "TLS12", "TLS13"})) return text.back() - '0';
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not TLS10, TLS11, TLS12 or TLS13", text));
}

// Each of these may be given in the file itself, or by the name of another.
void add_pem_keys(Keys& keys, const std::string& name, std::string& field,
                  const std::string& config_path, PemFiles& files) {
  const auto set = [&field, name](const std::string& text) -> Result<> {
    if (!field.empty())
      return fail(ErrorKind::bad_input, fmt::format("both {0} and {0}_file are set", name),
                  "give one");
    field = text;
    return check_pem(text, "it");
  };
  keys["tls_server_config." + name] = {set};
  keys["tls_server_config." + name + "_file"] = {[=, &files](const std::string& file) {
    return files.read(std::filesystem::path(config_path).parent_path() / file).and_then(set);
  }};
}

Keys web_config_keys(WebConfig& config, const std::string& path, PemFiles& files) {
  ServerTls& tls = config.tls;
  // Accepted, but with no effect: only HTTP/1.1 is served, and GnuTLS orders the ciphers.
  const Key ignored_switch{
      [](const std::string& text) { return parse_switch(text).map([](bool) {}); }};
  Keys keys{
      {"tls_server_config.client_auth_type",
       {[&](const std::string& type) { return set_client_auth(tls, type); }}},
      {"tls_server_config.client_allowed_sans", list_into(tls.allowed_names)},
      {"tls_server_config.min_version", parsed_into(tls.oldest_version, parse_tls_version)},
      {"tls_server_config.max_version", parsed_into(tls.newest_version, parse_tls_version)},
      {"tls_server_config.prefer_server_cipher_suites", ignored_switch},
      {"http_server_config.http2", ignored_switch},
      {"http_server_config.headers", {.set_entry = std::bind_front(add_header, std::ref(config))}},
      {"basic_auth_users", {.set_entry = std::bind_front(add_user, std::ref(config))}},
  };
  add_pem_keys(keys, "cert", tls.certificate, path, files);
  add_pem_keys(keys, "key", tls.key, path, files);
  add_pem_keys(keys, "client_ca", tls.client_authority, path, files);
  return keys;
}

// Refuses TLS settings that look as if they protect the server, but would not.
Result<> check_server_tls(const ServerTls& tls, const std::string& path) {
  const auto mistake = [&](std::string_view what, std::string remedy) {
    return fail(ErrorKind::bad_input, fmt::format("{}: tls_server_config {}", path, what),
                std::move(remedy));
  };
  if (tls == ServerTls()) return {};
  if (tls.certificate.empty() || tls.key.empty())
    return mistake("lacks the server's certificate or its key", "give cert_file and key_file");
  if (tls.verifies_certificate && tls.client_authority.empty())
    return mistake("has nothing to verify clients against", "give client_ca_file");
  if (!tls.verifies_certificate && !tls.client_authority.empty())
    return mistake("has an authority for clients, and does not verify them",
                   "set client_auth_type: RequireAndVerifyClientCert");
  if (!(tls.requires_certificate && tls.verifies_certificate) && !tls.allowed_names.empty())
    return mistake("lists the names of clients, and admits one with no verified certificate",
                   "set client_auth_type: RequireAndVerifyClientCert");
  if (tls.oldest_version > tls.newest_version)
    return mistake("has min_version above max_version", "lower it");
  return {};
}

}  // namespace

Result<ListenAddress> parse_listen_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
  const bool bracketed = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (colon == std::string_view::npos || !port ||
      host.find_first_of(bracketed ? "[]" : ":[]") != std::string_view::npos) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not an address and port", text),
                "write it like :10470, 127.0.0.1:10470 or [::1]:10470");
  }
  return ListenAddress{std::string(host), *port};
}

Keys web_keys(WebSettings& settings) {
  return {{"web.listen_address", parsed_into(settings.listen, parse_listen_address)},
          {"web.config_file", text_into(settings.config_file)}};
}

Result<WebConfig> parse_web_config(std::string_view text, const std::string& path) {
  WebConfig config;
  PemFiles files;
  return read_keys(text, path, web_config_keys(config, path, files))
      .and_then([&] { return check_server_tls(config.tls, path); })
      .map([&] { return config; });
}

Result<> check_guards_remain(const WebConfig& before, const WebConfig& after,
                             const std::string& path) {
  const auto guards_of = [](const WebConfig& config) {
    const ServerTls& tls = config.tls;
    return std::map<std::string_view, bool>{{"TLS", tls.is_on()},
                                            {"a certificate", tls.requires_certificate},
                                            {"a verified certificate", tls.verifies_certificate},
                                            {"certain names", !tls.allowed_names.empty()},
                                            {"a password", !config.users.empty()}};
  };
  for (const auto& [guard, was_on] : guards_of(before)) {
    if (was_on && !guards_of(after).at(guard))
      return fail(ErrorKind::bad_input, fmt::format("{} no longer asks for {}", path, guard),
                  "if that is meant, restart");
  }
  return {};
}

Result<WebConfig> load_web_config(const std::string& path) {
  if (path.empty()) return WebConfig();
  return read_config_file(path, "--web.config.file").and_then([&](const std::string& text) {
    return parse_web_config(text, path);
  });
}

}  // namespace whystall
