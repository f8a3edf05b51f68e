// Decides which passwords are checked, and in what order, while more come than can be.
//
// A scraper and a guesser differ in three ways, which count in this order. The scraper's address
// has logged in before; it has tried few passwords; and when it is turned away, it comes back with
// the same one, for longer than a guesser does. An attempt with a better claim takes the place of
// the worst.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

namespace whystall {

enum class LoginOutcome { right, wrong, pending, too_many };

struct LoginAttempt {
  std::string user;
  std::string password;
  std::string source;  // such as an address
  std::string digest;  // of the user and the password, with a key that no caller knows
  bool is_repeated = false;
  std::uint16_t first_round = 0;  // in which it came
  std::atomic<LoginOutcome> outcome = LoginOutcome::pending;
};

class LoginQueue {
 public:
  using Attempt = std::shared_ptr<LoginAttempt>;

  // Returns the attempt that there is no room for, if any. That may be this one.
  Attempt add(const Attempt& attempt);
  Attempt find(const std::string& digest) const;
  bool empty() const { return waiting_.empty(); }
  Attempt take_best();

  void note_right(const std::string& source);
  void note_guess(const std::string& source);
  // What is known of the sources outlasts a change of the passwords.
  void learn_from(const LoginQueue& earlier) { sources_ = earlier.sources_; }

 private:
  struct Standing {
    bool has_logged_in = false;
    std::size_t guesses = 0;  // since then
  };
  struct Seen {
    std::uint16_t tag = 0;  // more of that hash
    std::uint16_t first_round = 0;
  };
  using Weakness = std::tuple<bool, std::size_t, bool, std::uint16_t>;

  Standing& standing_of(const std::string& source);
  Weakness weakness_of(const Attempt& attempt) const;
  void look_up_past(LoginAttempt& attempt);

  std::vector<Attempt> waiting_;  // in the order in which they came
  std::map<std::string, Standing> sources_;
  std::uint16_t round_ = 1;  // one more with each attempt that is taken
  std::vector<Seen> seen_;   // by a hash of the digest
  std::size_t seen_count_ = 0;
};

}  // namespace whystall
