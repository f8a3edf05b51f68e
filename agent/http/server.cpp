#include "http/server.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <csignal>

#include <spdlog/spdlog.h>

#include "base/signals.h"
#include "base/text.h"
#include "http/listener.h"
#include "http/site.h"
#include "http/tls.h"

namespace whystall {
namespace {

// The config is read again as requests come, so that a renewed certificate needs no reload. This
// keeps a flood from reading the disk each time.
constexpr Nanos kRereadConfigAfter = kSecond;
// A request waits this long for that, and is then served as before.
constexpr Nanos kPatienceWithConfig = 100 * kMillisecond;
// Connections are accepted a few at a time, so that a flood cannot crowd one out before its request
// is read.
constexpr int kMostCallersInTurn = 16;
// The listener stays readable while accept() fails, so without a rest the loop would spin.
constexpr Nanos kRestWithoutDescriptors = 100 * kMillisecond;

Result<> check_servable(const WebConfig& config, const std::string& path) {
  auto usable = check_usable(config.tls);
  if (!usable) usable.error().what.insert(0, path + ": ");
  return config.users.empty() ? usable : usable.and_then(Logins::check_available);
}

}  // namespace

Result<WebConfig> load_servable_config(const std::string& path) {
  return load_web_config(path).and_then([&](const WebConfig& config) {
    return check_servable(config, path).map([&] { return config; });
  });
}

HttpServer::HttpServer(Descriptor listener, HttpHandlers handlers)
    : listener_(std::move(listener)),
      alarm_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      handlers_(std::move(handlers)) {}

HttpServer::~HttpServer() {
  thread_.request_stop();
  wake();
}

Result<std::unique_ptr<HttpServer>> HttpServer::start(const WebSettings& settings,
                                                      const WebConfig& config,
                                                      HttpHandlers handlers) {
  auto listener = listen_on(settings.listen);
  if (!listener) return Failure(listener.error());
  std::unique_ptr<HttpServer> server(new HttpServer(std::move(*listener), std::move(handlers)));
  if (!server->alarm_) return fail_errno("start the HTTP server", errno);
  return server->serve_under(config, settings.config_file).map([&] {
    server->thread_ =
        std::jthread([self = server.get()](const std::stop_token& stop) { self->run(stop); });
    return std::move(server);
  });
}

std::uint16_t HttpServer::port() const { return port_of(listener_); }

Result<> HttpServer::check_change(const WebConfig& config, const std::string& path) const {
  return source_.with([&](const Source& source) {
    return source.path == path ? check_guards_remain(source.config, config, path) : Result<>();
  });
}

void HttpServer::take_over(const WebConfig& config, const std::string& path) {
  reloaded_.with([&](std::optional<Source>& reloaded) { reloaded = {path, config}; });
  wake();
}

void HttpServer::wake() const { ::eventfd_write(alarm_.get(), 1); }

// Empty if nothing new has been read.
std::optional<Result<>> HttpServer::follow_config() {
  const auto adopt = [&](const WebConfig& config, const std::string& path) {
    config_read_ = monotonic_now();
    return check_change(config, path).and_then([&] { return serve_under(config, path); });
  };
  if (const auto reloaded = reloaded_.with([](auto& some) { return std::exchange(some, {}); })) {
    rereading_ = {};  // what that brings is older
    return adopt(reloaded->config, reloaded->path);
  }
  const std::string path = source_.with([](const Source& source) { return source.path; });
  const Nanos now = monotonic_now();
  const bool is_due =
      !path.empty() && !rereading_.is_begun() && now - config_read_ >= kRereadConfigAfter;
  if (is_due) {
    config_read_ = now;
    rereading_.begin(path + " or a file that it names",
                     [path](const ReadStep&) { return load_web_config(path); });
  }
  const auto config = rereading_.take(is_due ? now + kPatienceWithConfig : 0);
  if (!config) return std::nullopt;
  return config->and_then([&](const WebConfig& read) { return adopt(read, path); });
}

// A change closes every connection, so that none outlives the credentials that it came with.
Result<> HttpServer::serve_under(const WebConfig& config, const std::string& path) {
  if (!site_ || site_->config() != config) {
    auto site = check_servable(config, path).and_then([&] {
      return Site::open(config, handlers_, logins_for(config));
    });
    if (!site) return Failure(site.error());
    if (site_) spdlog::info("who may scrape, or how, has changed");
    site_ = std::move(*site);
  }
  source_.with([&](Source& source) {
    source.path = path;
    source.config = config;
  });
  return {};
}

// Keeps the checked logins while the users stay the same, so that a renewed certificate does not
// make every scraper wait for bcrypt again.
std::shared_ptr<Logins> HttpServer::logins_for(const WebConfig& config) const {
  if (site_ && site_->config().users == config.users) return site_->logins();
  if (config.users.empty()) return nullptr;
  return std::make_shared<Logins>(
      config.users, [this] { wake(); }, site_ ? site_->logins().get() : nullptr);
}

void HttpServer::accept_callers(const std::stop_token& stop) {
  for (int turn = 0; turn < kMostCallersInTurn; ++turn) {
    sockaddr_storage from{};
    socklen_t size = sizeof(from);
    Descriptor caller(::accept4(listener_.get(), reinterpret_cast<sockaddr*>(&from), &size,
                                SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!caller && (errno == EMFILE || errno == ENFILE))
      sleep_until(monotonic_now() + kRestWithoutDescriptors, stop);
    if (!caller) return;
    site_->adopt(std::move(caller), from, size);
  }
}

void HttpServer::run(const std::stop_token& stop) {
  block_signal(SIGPIPE);
  std::string complaint;
  while (!stop.stop_requested()) {
    std::array<pollfd, 3> watched{{{listener_.get(), POLLIN, 0},
                                   {alarm_.get(), POLLIN, 0},
                                   {site_->descriptor(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), site_->patience());
    if (eventfd_t unused = 0; watched[1].revents != 0) ::eventfd_read(alarm_.get(), &unused);
    if (const auto followed = follow_config()) {
      const std::string what = *followed ? "" : followed->error().what;
      if (std::exchange(complaint, what) != what && !*followed)
        spdlog::warn("serving as before: {}; {}", printable(what),
                     printable(followed->error().remedy));
    }
    if (watched[0].revents != 0) accept_callers(stop);
    site_->work();
  }
}

}  // namespace whystall
