#pragma once

#include <sys/socket.h>

#include <map>
#include <optional>

#include "base/descriptor.h"
#include "base/time.h"
#include "config/web.h"
#include "http/logins.h"
#include "http/response.h"

struct MHD_Connection;
struct MHD_Daemon;

namespace whystall {

// The connections that are served under one WebConfig. It never waits, and is for one thread.
//
// One address cannot keep another out: each step of a request has a deadline, and when there are
// too many connections, the address that has the most gives up its stalest.
class Site {
 public:
  // With no `logins`, no password is asked for. work() is due when they have an outcome.
  static Result<std::unique_ptr<Site>> open(WebConfig config, HttpHandlers handlers,
                                            std::shared_ptr<Logins> logins);
  Site(const Site&) = delete;
  ~Site();

  const WebConfig& config() const { return config_; }
  const std::shared_ptr<Logins>& logins() const { return logins_; }
  void adopt(Descriptor socket, const sockaddr_storage& from, socklen_t size);

  // work() is due when the descriptor is readable, or after so many milliseconds; -1 is never.
  int descriptor() const;
  int patience() const;
  void work();

 private:
  struct Caller {
    int socket = -1;
    std::string address;
    Nanos since = 0;  // it came, or was last answered
    Nanos deadline = 0;
    bool is_idle = false;
    bool is_suspended = false;
    bool is_cut_off = false;
    Logins::Ticket login;  // of the request in hand
  };
  friend struct SiteCallbacks;

  Site(WebConfig config, HttpHandlers handlers)
      : config_(std::move(config)), handlers_(std::move(handlers)) {}

  void greet(MHD_Connection* connection);
  // Empty while the password is being checked.
  std::optional<Response> answer(MHD_Connection* connection, std::string_view path);
  LoginOutcome check_login(MHD_Connection* connection);
  bool send(MHD_Connection* connection, const Response& response);
  void cut_off(Caller& caller, Refusal why) const;

  WebConfig config_;
  HttpHandlers handlers_;
  std::shared_ptr<Logins> logins_;
  std::map<MHD_Connection*, Caller> callers_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace whystall
