#pragma once

#include <memory>
#include <string>

#include "config/http_target.h"

namespace whystall {

struct HttpAnswer {
  unsigned status = 0;  // 0 if there was no answer
  std::string body;
  Nanos retry_after = 0;
  std::string failure;    // why there was none
  bool may_pass = false;  // whether that failure may go away by itself
};

// Posts to one server, and keeps the connection. It follows no redirect, which would hand the
// credentials to another.
class HttpClient {
 public:
  static Result<HttpClient> open(const HttpTarget& target, std::size_t largest_answer);

  HttpAnswer post(std::string_view body);

  // Text from the server, made short and safe to show: it may repeat our credentials.
  std::string quote(std::string_view text) const;

 private:
  struct Session;
  std::shared_ptr<Session> session_;
};

}  // namespace whystall
