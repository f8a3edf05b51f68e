#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "base/result.h"
#include "http/login_queue.h"

namespace whystall {

// Checks passwords against bcrypt hashes. That takes a tenth of a second, so it is done on a thread
// of its own, with a rest after each wrong one, and the outcome is remembered.
class Logins {
 public:
  using Users = std::map<std::string, std::string>;
  using Ticket = std::shared_ptr<const LoginAttempt>;

  static Result<> check_available();
  // `on_outcome` is called, on any thread, when a pending check has an outcome. `earlier` had other
  // users, and may be null.
  Logins(Users users, std::function<void()> on_outcome, Logins* earlier);

  // Never waits. Call it once for a request, and then watch the ticket's outcome.
  Ticket check(const std::string& user, const std::string& password, const std::string& source);

 private:
  void run(const std::stop_token& stop);
  bool is_right(const LoginAttempt& attempt) const;

  const Users users_;
  std::function<void()> on_outcome_;
  std::string secret_;  // keys the digests, so that the time of a lookup gives nothing away
  std::mutex mutex_;
  std::condition_variable_any changed_;
  LoginQueue queue_;
  LoginQueue::Attempt in_hand_;
  std::set<std::string> right_;
  std::deque<std::string> wrong_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace whystall
