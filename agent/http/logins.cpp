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

// Passwords that wait to be checked. Each takes a run of bcrypt, so a longer queue would outlast a
// scrape.
constexpr std::size_t kMostAttempts = 16;
// So that guesses from one address cannot fill the queue.
constexpr std::ptrdiff_t kMostAttemptsOfOneSource = 4;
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

Logins::Logins(Users users, std::function<void()> on_outcome)
    : users_(std::move(users)), on_outcome_(std::move(on_outcome)), secret_(kDigestSize, 0) {
  gnutls_rnd(GNUTLS_RND_KEY, secret_.data(), secret_.size());
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Logins::Outcome Logins::check(const std::string& user, const std::string& password,
                              const std::string& source) {
  const std::string both = user + ':' + password;
  std::string digest(kDigestSize, 0);
  if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, secret_.data(), secret_.size(), both.data(), both.size(),
                       digest.data()) != 0)
    return Outcome::wrong;

  const std::scoped_lock lock(mutex_);
  if (right_.contains(digest)) return Outcome::right;
  if (std::ranges::count(wrong_, digest) > 0) return Outcome::wrong;
  if (std::ranges::count(queue_, digest, &Attempt::digest) > 0) return Outcome::pending;
  if (queue_.size() >= kMostAttempts ||
      std::ranges::count(queue_, source, &Attempt::source) >= kMostAttemptsOfOneSource)
    return Outcome::too_many;
  queue_.push_back({user, password, source, std::move(digest)});
  changed_.notify_one();
  return Outcome::pending;
}

// An unknown user is checked against another's hash, so that the time taken does not show which
// users exist.
bool Logins::is_right(const Attempt& attempt) const {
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
    const Attempt attempt = queue_.front();
    lock.unlock();
    const Nanos before = thread_cpu_time();
    const bool right = is_right(attempt);
    const Nanos rest = right ? 0 : kRestFactor * (thread_cpu_time() - before);
    lock.lock();
    queue_.pop_front();
    // bcrypt reads 72 bytes, so one hash can have any number of right passwords.
    if (right_.size() >= kMostRemembered + users_.size()) right_.clear();
    if (wrong_.size() >= kMostRemembered) wrong_.pop_front();
    right ? void(right_.insert(attempt.digest)) : wrong_.push_back(attempt.digest);
    lock.unlock();
    on_outcome_();
    sleep_until(monotonic_now() + rest, stop);
    lock.lock();
  }
}

}  // namespace whystall
