#include "http/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>

#include <cerrno>

#include <fmt/core.h>

#include "base/descriptor.h"

namespace whystall {
namespace {

constexpr unsigned kMaxConnections = 64;
constexpr unsigned kIdleSeconds = 120;  // longer than a scrape interval, so connections are kept

Result<Descriptor> listen_on(const std::string& host, std::uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return fail(ErrorKind::bad_input,
                fmt::format("cannot resolve '{}': {}", host, ::gai_strerror(error)),
                "give an address of this node in --web.listen-address");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, ::freeaddrinfo);

  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  const int off = 0;
  if (socket) {
    ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  }
  if (!socket || ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    const int error = errno;
    return fail_errno(fmt::format("listen on port {} of {}", port, host), error,
                      error == EADDRINUSE
                          ? "stop what uses it (ss -ltnp), or change --web.listen-address"
                          : "change --web.listen-address");
  }
  return socket;
}

Result<Descriptor> listen_on(const ListenAddress& address) {
  if (!address.host.empty()) return listen_on(address.host, address.port);
  const bool has_ipv6 = static_cast<bool>(Descriptor(::socket(AF_INET6, SOCK_STREAM, 0)));
  return listen_on(has_ipv6 ? "::" : "0.0.0.0", address.port);
}

MHD_Result answer(void* handler, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* /*upload*/, std::size_t* upload_size,
                  void** request) {
  const std::string_view verb = method;
  const bool allowed = verb == MHD_HTTP_METHOD_GET || verb == MHD_HTTP_METHOD_HEAD;
  // Answering at the first call, before the request is complete, would close the connection.
  if (allowed && (std::exchange(*request, handler) == nullptr || std::exchange(*upload_size, 0))) {
    return MHD_YES;
  }
  Response response = allowed ? (*static_cast<HttpServer::Handler*>(handler))(path)
                              : Response{MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n"};
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> reply(
      MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                      MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!reply) return MHD_NO;
  MHD_add_response_header(reply.get(), MHD_HTTP_HEADER_CONTENT_TYPE, response.content_type.c_str());
  return MHD_queue_response(connection, response.status, reply.get());
}

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(const ListenAddress& address,
                                                      Handler handler) {
  auto socket = listen_on(address);
  if (!socket) return Failure(socket.error());
  std::unique_ptr<HttpServer> server(new HttpServer(std::move(handler)));
  server->daemon_ = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
                                     nullptr, answer, &server->handler_, MHD_OPTION_LISTEN_SOCKET,
                                     socket->get(), MHD_OPTION_CONNECTION_LIMIT, kMaxConnections,
                                     MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (!server->daemon_) return fail_errno("start the HTTP server", errno);
  socket->release();  // the daemon closes it
  return server;
}

HttpServer::~HttpServer() {
  if (daemon_) MHD_stop_daemon(daemon_);
}

std::uint16_t HttpServer::port() const {
  sockaddr_in6 address{};  // the port lies at the same place for IPv4
  socklen_t size = sizeof(address);
  ::getsockname(MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd,
                reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace whystall
