#include "http/logins.h"

#include <crypt.h>
#include <dlfcn.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#include <algorithm>

#include "base/background.h"
#include "base/maps.h"

namespace whystall {
namespace {

// Bounds the memory of right and of wrong passwords.
constexpr std::size_t kMostRemembered = 256;
constexpr std::size_t kDigestSize = 32;  // of SHA-256
constexpr Nanos kRestFactor = 9;         // so wrong passwords get a tenth of a core at most

using Crypt = decltype(&::crypt_rn);

// Debian and RHEL give the library different names.
Crypt load_crypt() {
  static const Crypt found = []() -> Crypt {
    for (const char* name : {"libcrypt.so.2", "libcrypt.so.1"}) {
      if (void* library = ::dlopen(name, RTLD_NOW))
        return reinterpret_cast<Crypt>(::dlsym(library, "crypt_rn"));
    }
    return nullptr;
  }();
  return found;
}

}  // namespace

Result<> Logins::check_available() {
  if (load_crypt()) return {};
  return fail(ErrorKind::unsupported, "checking passwords takes libxcrypt, which is not here",
              "install libcrypt1 or libxcrypt");
}

Logins::Logins(Users users, std::function<void()> on_outcome, Logins* earlier)
    : users_(std::move(users)), on_outcome_(std::move(on_outcome)), secret_(kDigestSize, 0) {
  gnutls_rnd(GNUTLS_RND_KEY, secret_.data(), secret_.size());
  if (earlier) {
    const std::scoped_lock lock(earlier->mutex_);
    queue_.learn_from(earlier->queue_);
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Logins::Ticket Logins::check(const std::string& user, const std::string& password,
                             const std::string& source) {
  const std::string both = user + ':' + password;
  std::string digest(kDigestSize, 0);
  const bool has_digest = gnutls_hmac_fast(GNUTLS_MAC_SHA256, secret_.data(), secret_.size(),
                                           both.data(), both.size(), digest.data()) == 0;
  const LoginQueue::Attempt attempt(new LoginAttempt{user, password, source, digest});

  const std::scoped_lock lock(mutex_);
  if (!has_digest || std::ranges::count(wrong_, digest) > 0) {
    attempt->outcome = LoginOutcome::wrong;
  } else if (right_.contains(digest)) {
    attempt->outcome = LoginOutcome::right;
    queue_.note_right(source);
  } else if (auto same = in_hand_ && in_hand_->digest == digest ? in_hand_ : queue_.find(digest)) {
    return same;
  } else if (const auto lost = queue_.add(attempt)) {
    lost->outcome = LoginOutcome::too_many;
    if (lost != attempt) on_outcome_();
  }
  changed_.notify_one();
  return attempt;
}

// An unknown user is checked against another's hash, so that the time taken does not show which
// users exist.
bool Logins::is_right(const LoginAttempt& attempt) const {
  const std::string* known = find_in(users_, attempt.user);
  const std::string& hash = known ? *known : users_.begin()->second;
  const auto room = std::make_unique<crypt_data>();
  const char* made =
      load_crypt()(attempt.password.c_str(), hash.c_str(), room.get(), sizeof(*room));
  return known && made && gnutls_memcmp(made, hash.data(), hash.size()) == 0;
}

void Logins::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const LoginQueue::Attempt attempt = in_hand_ = queue_.take_best();
    lock.unlock();
    const Nanos before = thread_cpu_time();
    const bool right = is_right(*attempt);
    const Nanos rest = right ? 0 : kRestFactor * (thread_cpu_time() - before);
    lock.lock();
    in_hand_ = nullptr;
    right ? queue_.note_right(attempt->source) : queue_.note_guess(attempt->source);
    // bcrypt reads 72 bytes, so one hash can have any number of right passwords.
    if (right_.size() >= kMostRemembered + users_.size()) right_.clear();
    if (wrong_.size() >= kMostRemembered) wrong_.pop_front();
    right ? void(right_.insert(attempt->digest)) : wrong_.push_back(attempt->digest);
    attempt->outcome = right ? LoginOutcome::right : LoginOutcome::wrong;
    lock.unlock();
    on_outcome_();
    sleep_until(monotonic_now() + rest, stop);
    lock.lock();
  }
}

}  // namespace whystall
