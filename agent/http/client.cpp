#include "http/client.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>
#include <optional>
#include <set>

#include <fmt/core.h>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"

namespace whystall {

// libcurl and the thirty libraries behind it cost megabytes, so only a program that posts loads it.
struct Curl {
  void* library = nullptr;

  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(::dlsym(library, name));
  }

  decltype(::curl_easy_init)* init = find<decltype(::curl_easy_init)>("curl_easy_init");
  decltype(::curl_easy_cleanup)* cleanup = find<decltype(::curl_easy_cleanup)>("curl_easy_cleanup");
  decltype(::curl_easy_setopt)* set = find<decltype(::curl_easy_setopt)>("curl_easy_setopt");
  decltype(::curl_easy_getinfo)* get = find<decltype(::curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(::curl_easy_perform)* perform = find<decltype(::curl_easy_perform)>("curl_easy_perform");
  decltype(::curl_easy_strerror)* describe =
      find<decltype(::curl_easy_strerror)>("curl_easy_strerror");
  decltype(::curl_slist_append)* append = find<decltype(::curl_slist_append)>("curl_slist_append");
  decltype(::curl_slist_free_all)* free_list =
      find<decltype(::curl_slist_free_all)>("curl_slist_free_all");
};

namespace {

// A wrong Retry-After must not stop an export for good.
constexpr Nanos kLongestRetryAfterSeconds = 3600;

const Curl* load_curl() {
  static const std::optional<Curl> loaded = []() -> std::optional<Curl> {
    for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
      if (void* library = ::dlopen(name, RTLD_NOW)) {
        const Curl curl{library};
        curl.find<decltype(::curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT);
        return curl;
      }
    }
    return std::nullopt;
  }();
  return loaded ? &*loaded : nullptr;
}

bool is_passing(CURLcode code) {
  constexpr std::array kCodes{
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_CONNECT,
      CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,           CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,           CURLE_SSL_CONNECT_ERROR,     CURLE_HTTP2,
      CURLE_HTTP2_STREAM};
  return std::ranges::count(kCodes, code) > 0;
}

}  // namespace

struct HttpClient::Session {
  Session(const Curl& loaded, std::size_t largest) : curl(loaded), largest_answer(largest) {}
  Session(const Session&) = delete;
  ~Session() {
    curl.cleanup(handle);
    curl.free_list(headers);
  }

  template <typename Value>
  void set(CURLoption option, Value value) {
    curl.set(handle, option, value);
  }
  void set_if_given(CURLoption option, const std::string& text) {
    if (!text.empty()) set(option, text.c_str());
  }

  // Not every libcurl takes PEM text, so it gets the name of a file in memory.
  Result<> set_pem(CURLoption option, const std::string& text) {
    if (text.empty()) return {};
    const Descriptor& file = pem_files.emplace_back(::memfd_create("pem", MFD_CLOEXEC));
    if (!file) return fail_errno("keep a certificate in memory", errno);
    set(option, fmt::format("/proc/self/fd/{}", file.get()).c_str());
    return write_all(file.get(), text, "a certificate to memory");
  }

  static std::size_t take(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& session = *static_cast<Session*>(self);
    if (session.body.size() + size > session.largest_answer) return 0;
    session.body.append(data, size);
    return size;
  }

  // Notes the Authorization header as it was sent, so that quote() can withhold it. Only libcurl's
  // debug hook shows basic credentials in their encoded form.
  static int note_sent(CURL* /*handle*/, curl_infotype type, char* data, std::size_t size,
                       void* self) {
    if (type != CURLINFO_HEADER_OUT) return 0;
    for (const std::string_view line : split({data, size}, "\r\n")) {
      if (line.starts_with("Authorization:") || line.starts_with("authorization:"))
        static_cast<Session*>(self)->secrets.emplace(split(line).back());
    }
    return 0;
  }

  const Curl& curl;
  std::size_t largest_answer;
  CURL* handle = curl.init();
  curl_slist* headers = nullptr;
  std::string body;
  std::set<std::string> secrets;
  std::vector<Descriptor> pem_files;
};

Result<HttpClient> HttpClient::open(const HttpTarget& target, std::size_t largest_answer) {
  const Curl* curl = load_curl();
  if (!curl) return fail(ErrorKind::unsupported, "cannot load libcurl.so.4", "install libcurl4");
  HttpClient client;
  client.session_ = std::make_shared<Session>(*curl, largest_answer);
  Session& session = *client.session_;
  if (!session.handle) return fail(ErrorKind::failed, "cannot start libcurl");

  session.headers = curl->append(nullptr, "Expect:");  // which would add a round trip
  session.secrets = target.url.secrets();
  session.secrets.insert(target.password);
  for (const auto& [name, value] : target.headers) {
    session.headers = curl->append(session.headers, (name + ": " + value).c_str());
    if (!name.starts_with("Content-") && !split(value).empty())
      session.secrets.emplace(split(value).back());
  }
  session.secrets.erase("");
  session.set(CURLOPT_HTTPHEADER, session.headers);
  session.set(CURLOPT_URL, target.url.whole().c_str());
  session.set(CURLOPT_USERAGENT, fmt::format("whystall/{}", kVersion).c_str());
  session.set(CURLOPT_ACCEPT_ENCODING, "identity");
  session.set(CURLOPT_NOSIGNAL, 1L);
  session.set(CURLOPT_TIMEOUT_MS, static_cast<long>(target.timeout / kMillisecond));
  session.set(CURLOPT_WRITEFUNCTION, &Session::take);
  session.set(CURLOPT_WRITEDATA, &session);
  session.set(CURLOPT_DEBUGFUNCTION, &Session::note_sent);
  session.set(CURLOPT_DEBUGDATA, &session);
  session.set(CURLOPT_VERBOSE, 1L);
  session.set_if_given(CURLOPT_USERNAME, target.user);
  session.set_if_given(CURLOPT_PASSWORD, target.password);
  if (!target.tls.authority.empty()) session.set(CURLOPT_CAPATH, nullptr);
  return session.set_pem(CURLOPT_CAINFO, target.tls.authority)
      .and_then([&] { return session.set_pem(CURLOPT_SSLCERT, target.tls.certificate); })
      .and_then([&] { return session.set_pem(CURLOPT_SSLKEY, target.tls.key); })
      .map([&] { return client; });
}

HttpAnswer HttpClient::post(std::string_view body) {
  Session& session = *session_;
  session.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  session.set(CURLOPT_POSTFIELDS, body.data());
  const CURLcode code = session.curl.perform(session.handle);
  HttpAnswer answer{.body = std::exchange(session.body, {})};
  if (code == CURLE_WRITE_ERROR) {
    return {.failure = "the answer is larger than " +
                       format_bytes(static_cast<double>(session.largest_answer))};
  }
  if (code != CURLE_OK)
    return {.failure = session.curl.describe(code), .may_pass = is_passing(code)};
  long status = 0;
  curl_off_t seconds = 0;
  session.curl.get(session.handle, CURLINFO_RESPONSE_CODE, &status);
  session.curl.get(session.handle, CURLINFO_RETRY_AFTER, &seconds);
  answer.status = static_cast<unsigned>(status);
  answer.retry_after = std::clamp<Nanos>(seconds, 0, kLongestRetryAfterSeconds) * kSecond;
  return answer;
}

std::string HttpClient::quote(std::string_view text) const {
  // Enough for an error's message, and not for a whole error page.
  constexpr std::size_t kLongest = 300;
  for (const std::string& secret : session_->secrets) {
    if (text.find(secret) != std::string_view::npos)
      return "(withheld, since it repeats a credential)";
  }
  return printable(trimmed(text).substr(0, kLongest));
}

}  // namespace whystall
