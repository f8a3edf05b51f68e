#include "http/site.h"

#include <microhttpd.h>
#include <netdb.h>

#include <algorithm>
#include <cerrno>

#include "base/owned.h"
#include "http/tls.h"

namespace whystall {
namespace {

// Far more than a node has scrapers. With kRoomForRequest, it bounds what a flood can cost.
constexpr std::ptrdiff_t kMostCallers = 128;
constexpr unsigned kMostConnections = 2 * kMostCallers;  // with those that are being closed
// A scrape's request is a few headers, and has no body.
constexpr std::size_t kRoomForRequest = 16 << 10;
// Prometheus's default time-out for a whole scrape.
constexpr Nanos kTimeToAsk = 10 * kSecond;
// To take the answer, which is large and may go over a slow link.
constexpr Nanos kTimeToListen = 30 * kSecond;
constexpr Nanos kTimeToIdle = 120 * kSecond;  // longer than a scrape interval

using MhdText = Owned<char, MHD_free>;

gnutls_session_int* tls_session_of(MHD_Connection* connection) {
  return static_cast<gnutls_session_int*>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
}

std::string address_of(MHD_Connection* connection) {
  const sockaddr* from =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(from, from->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::optional<Response> refusal_of_form(MHD_Connection* connection, std::string_view method) {
  if (method != MHD_HTTP_METHOD_GET && method != MHD_HTTP_METHOD_HEAD)
    return Response(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n");
  const auto header = [&](const char* name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  };
  const char* length = header(MHD_HTTP_HEADER_CONTENT_LENGTH);
  if ((length && std::string_view(length) != "0") || header(MHD_HTTP_HEADER_TRANSFER_ENCODING))
    return Response(MHD_HTTP_CONTENT_TOO_LARGE, "a request may have no body\n");
  return std::nullopt;
}

}  // namespace

struct SiteCallbacks {
  static Site& of(void* site) { return *static_cast<Site*>(site); }

  static void on_connection(void* site, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_STARTED) return of(site).greet(connection);
    of(site).callers_.erase(connection);
  }

  static void* on_first_line(void* site, const char* /*target*/, MHD_Connection* connection) {
    Site::Caller& caller = of(site).callers_.at(connection);
    caller.login = nullptr;
    if (std::exchange(caller.is_idle, false)) caller.deadline = monotonic_now() + kTimeToAsk;
    return nullptr;
  }

  static MHD_Result on_request(void* site, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*upload*/,
                               std::size_t* /*upload_size*/, void** request) {
    // libmicrohttpd calls this twice. An answer at the first call, when only the headers have been
    // read, closes the connection, so only malformed requests are answered then.
    const bool is_first = std::exchange(*request, site) == nullptr;
    const auto response =
        is_first ? refusal_of_form(connection, method) : of(site).answer(connection, path);
    return !response || of(site).send(connection, *response) ? MHD_YES : MHD_NO;
  }

  static void on_answered(void* site, MHD_Connection* connection, void** /*request*/,
                          MHD_RequestTerminationCode /*how*/) {
    Site::Caller& caller = of(site).callers_.at(connection);
    caller.since = monotonic_now();
    caller.deadline = caller.since + kTimeToIdle;
    caller.is_idle = true;
  }
};

Result<std::unique_ptr<Site>> Site::open(WebConfig config, HttpHandlers handlers,
                                         std::shared_ptr<Logins> logins) {
  std::unique_ptr<Site> site(new Site(std::move(config), std::move(handlers)));
  site->logins_ = std::move(logins);

  ServerTls& tls = site->config_.tls;
  std::string priorities = priorities_for(tls);
  std::vector<MHD_OptionItem> secure;
  if (tls.is_on()) {
    secure = {{MHD_OPTION_HTTPS_MEM_CERT, 0, tls.certificate.data()},
              {MHD_OPTION_HTTPS_MEM_KEY, 0, tls.key.data()},
              {MHD_OPTION_HTTPS_PRIORITIES, 0, priorities.data()}};
  }
  if (tls.verifies_certificate)
    secure.push_back({MHD_OPTION_HTTPS_MEM_TRUST, 0, tls.client_authority.data()});
  secure.push_back({MHD_OPTION_END, 0, nullptr});

  unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
  if (tls.is_on()) flags |= MHD_USE_TLS;
  site->daemon_ = MHD_start_daemon(
      flags, 0, nullptr, nullptr, SiteCallbacks::on_request, site.get(),
      MHD_OPTION_NOTIFY_CONNECTION, SiteCallbacks::on_connection, site.get(),
      MHD_OPTION_URI_LOG_CALLBACK, SiteCallbacks::on_first_line, site.get(),
      MHD_OPTION_NOTIFY_COMPLETED, SiteCallbacks::on_answered, site.get(),
      MHD_OPTION_CONNECTION_LIMIT, kMostConnections, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
      kRoomForRequest, MHD_OPTION_ARRAY, secure.data(), MHD_OPTION_END);
  if (!site->daemon_) return fail_errno("start the HTTP server", errno);
  return site;
}

Site::~Site() {
  if (!daemon_) return;
  for (const auto& [connection, caller] : callers_) {
    if (caller.is_suspended) MHD_resume_connection(connection);  // or the library aborts
  }
  MHD_stop_daemon(daemon_);
}

void Site::adopt(Descriptor socket, const sockaddr_storage& from, socklen_t size) {
  std::vector<Caller*> present;
  std::map<std::string_view, int> held;
  for (auto& [connection, caller] : callers_) {
    if (caller.is_cut_off) continue;
    present.push_back(&caller);
    ++held[caller.address];
  }
  const auto claim = [&](const Caller* one) { return std::pair(-held[one->address], one->since); };
  if (std::ssize(present) >= kMostCallers)
    cut_off(*std::ranges::min(present, {}, claim), Refusal::crowded_out);
  MHD_add_connection(daemon_, socket.release(), reinterpret_cast<const sockaddr*>(&from), size);
}

void Site::greet(MHD_Connection* connection) {
  const Nanos now = monotonic_now();
  const int socket =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  callers_[connection] = {socket, address_of(connection), now, now + kTimeToAsk};
  if (config_.tls.is_on()) set_client_policy(tls_session_of(connection), config_.tls);
}

// Only shuts the socket down. libmicrohttpd then finds the connection broken, and closes it.
void Site::cut_off(Caller& caller, Refusal why) const {
  if (std::exchange(caller.is_cut_off, true)) return;
  ::shutdown(caller.socket, SHUT_RDWR);
  if (!caller.is_idle) handlers_.note_refusal(why);
}

LoginOutcome Site::check_login(MHD_Connection* connection) {
  if (!logins_) return LoginOutcome::right;
  Caller& caller = callers_.at(connection);
  if (!caller.login) {
    char* given = nullptr;
    const MhdText user(MHD_basic_auth_get_username_password(connection, &given));
    const MhdText password(given);
    if (!user || !password) return LoginOutcome::wrong;
    caller.login = logins_->check(user.get(), password.get(), caller.address);
  }
  return caller.login->outcome;
}

std::optional<Response> Site::answer(MHD_Connection* connection, std::string_view path) {
  const auto refuse = [&](Refusal why, unsigned status, const char* text) {
    handlers_.note_refusal(why);
    return Response(status, text);
  };
  if (config_.tls.is_on() && !has_allowed_name(tls_session_of(connection), config_.tls))
    return refuse(Refusal::credentials, MHD_HTTP_FORBIDDEN, "that certificate is not allowed\n");
  switch (check_login(connection)) {
    case LoginOutcome::right:
      return handlers_.respond(path);
    case LoginOutcome::wrong:
      return refuse(Refusal::credentials, MHD_HTTP_UNAUTHORIZED,
                    "a user and a password are needed\n");
    case LoginOutcome::too_many:
      return refuse(Refusal::too_many_logins, MHD_HTTP_TOO_MANY_REQUESTS,
                    "too many passwords are being checked\n");
    case LoginOutcome::pending:
      break;
  }
  Caller& caller = callers_.at(connection);
  if (caller.is_cut_off) return Response(MHD_HTTP_SERVICE_UNAVAILABLE, "");
  caller.is_suspended = true;
  MHD_suspend_connection(connection);
  return std::nullopt;
}

bool Site::send(MHD_Connection* connection, const Response& response) {
  using Body = std::shared_ptr<const std::string>;
  auto body = std::make_unique<Body>(response.body);
  const Owned<MHD_Response, MHD_destroy_response> reply(
      MHD_create_response_from_buffer_with_free_callback_cls(
          (*body)->size(), const_cast<char*>((*body)->data()),
          [](void* kept) { delete static_cast<Body*>(kept); }, body.get()));
  if (!reply) return false;
  std::ignore = body.release();  // it goes with the reply

  auto headers = config_.headers;
  headers[MHD_HTTP_HEADER_CONTENT_TYPE] = response.content_type;
  if (response.status == MHD_HTTP_UNAUTHORIZED)
    headers[MHD_HTTP_HEADER_WWW_AUTHENTICATE] = "Basic realm=\"whystall\"";
  for (const auto& [name, value] : headers)
    MHD_add_response_header(reply.get(), name.c_str(), value.c_str());
  callers_.at(connection).deadline = monotonic_now() + kTimeToListen;
  return MHD_queue_response(connection, response.status, reply.get()) == MHD_YES;
}

int Site::descriptor() const {
  return MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int Site::patience() const {
  // libmicrohttpd is given no time-outs, so if it names one, it has work left over.
  if (MHD_UNSIGNED_LONG_LONG soon = 0; MHD_get_timeout(daemon_, &soon) == MHD_YES) return 0;
  Nanos first = kAllTime.end;
  for (const auto& [connection, caller] : callers_) {
    if (!caller.is_cut_off) first = std::min(first, caller.deadline);
  }
  if (first == kAllTime.end) return -1;
  return static_cast<int>(std::max<Nanos>(first - monotonic_now(), 0) / kMillisecond + 1);
}

void Site::work() {
  const Nanos now = monotonic_now();
  for (auto& [connection, caller] : callers_) {
    if (now >= caller.deadline) cut_off(caller, Refusal::too_slow);
    // Resume only when the login has an outcome. Otherwise the connection is suspended again at
    // once, and the loop spins.
    if (caller.is_suspended &&
        (caller.is_cut_off || check_login(connection) != LoginOutcome::pending)) {
      caller.is_suspended = false;
      MHD_resume_connection(connection);
    }
  }
  MHD_run(daemon_);
}

}  // namespace whystall
