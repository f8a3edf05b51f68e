#pragma once

#include <thread>

#include "base/background.h"
#include "base/descriptor.h"
#include "base/limited_read.h"
#include "config/web.h"
#include "http/response.h"

namespace whystall {

class Logins;
class Site;

// Reads a --web.config.file, and checks that a server could start with it.
Result<WebConfig> load_servable_config(const std::string& path);

// Serves GET and HEAD from a thread of its own, until it is destroyed. It follows changes to its
// config file and to the files named there, and one that is bad or hangs changes nothing.
class HttpServer {
 public:
  // `config` is what `settings.config_file` holds now.
  static Result<std::unique_ptr<HttpServer>> start(const WebSettings& settings,
                                                   const WebConfig& config, HttpHandlers handlers);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;

  std::uint16_t port() const;  // the one that the kernel chose, if 0 was asked for
  // Refuses a `config` that drops a guard, if `path` is the file that is in force.
  Result<> check_change(const WebConfig& config, const std::string& path) const;
  // Serves under a config that has been checked, and follows its file from now on.
  void take_over(const WebConfig& config, const std::string& path);

 private:
  struct Source {
    std::string path;
    WebConfig config;
  };

  HttpServer(Descriptor listener, HttpHandlers handlers);

  std::optional<Result<>> follow_config();
  Result<> serve_under(const WebConfig& config, const std::string& path);
  std::shared_ptr<Logins> logins_for(const WebConfig& config) const;
  void run(const std::stop_token& stop);
  void accept_callers(const std::stop_token& stop);
  void wake() const;

  Descriptor listener_;
  Descriptor alarm_;
  HttpHandlers handlers_;
  Shared<Source> source_;  // in force
  Shared<std::optional<Source>> reloaded_;
  LimitedRead<WebConfig> rereading_;
  Nanos config_read_ = monotonic_now();
  std::unique_ptr<Site> site_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace whystall
