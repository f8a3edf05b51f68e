#include "config/http_target.h"

#include "base/files.h"
#include "base/text.h"
#include "config/keys.h"

namespace whystall {

Result<> check_pem(std::string_view text, const std::string& name) {
  if (text.find("-----BEGIN ") != std::string_view::npos) return {};
  return fail(ErrorKind::bad_input, name + " is not in PEM form", "convert it with openssl");
}

Result<std::string> PemFiles::read(const std::string& path) {
  if (texts_.contains(path)) return texts_.at(path);
  if (check_pem(path, "") || path.find('\n') != std::string::npos)
    return fail(ErrorKind::bad_input, "a certificate or a key stands where a file's name belongs",
                "save it in a file, and name that");
  const auto text = read_file(path);
  if (!text)
    return fail(ErrorKind::bad_input, text.error().what, "name a PEM file that this user may read");
  return check_pem(*text, path).map([&] { return texts_[path] = clean_saved_text(*text); });
}

Result<TlsTexts> read_tls_files(const TlsFiles& files) {
  if (!files.key.empty() && files.certificate.empty())
    return fail(ErrorKind::bad_input, "there is a client key but no client certificate",
                "give both");
  PemFiles pem_files;
  TlsTexts texts;
  for (const auto& [path, into] : {std::pair{&files.authority, &texts.authority},
                                   {&files.certificate, &texts.certificate},
                                   {&files.key, &texts.key}}) {
    if (path->empty()) continue;
    auto text = pem_files.read(*path);
    if (!text) return Failure(text.error());
    *into = std::move(*text);
  }
  return texts;
}

// A secret may look like a shell prompt, so this cannot be left to clean_saved_text().
std::string secret_line(std::string_view saved) {
  if (saved.starts_with(kByteOrderMark)) saved.remove_prefix(kByteOrderMark.size());
  const auto lines = split(saved, "\r\n");
  return lines.size() == 1 && is_header_value(lines[0]) ? std::string(lines[0]) : "";
}

Result<std::string> read_secret(const std::string& path) {
  const auto text = read_file(path, kLargestConfigFile);
  if (!text) return fail(ErrorKind::bad_input, text.error().what);
  std::string secret = secret_line(*text);
  if (secret.empty())
    return fail(ErrorKind::bad_input, path + " does not hold one line of text",
                "put the secret in it, and nothing else");
  return secret;
}

}  // namespace whystall
