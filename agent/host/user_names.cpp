#include "host/user_names.h"

#include <pwd.h>

#include <vector>

#include "base/maps.h"

namespace whystall {
namespace {

// Enough for /etc/passwd and for a cache, so that most jobs have their owner from the first tick.
constexpr Nanos kWaitForName = 20 * kMillisecond;
// The server may only have been down.
constexpr Nanos kAskAgainForName = 300 * kSecond;
constexpr std::size_t kMostUserNames = 1024;
constexpr std::size_t kLargestUserEntry = 16 << 10;

std::optional<std::string> look_up_user(UserId user) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> text(kLargestUserEntry);
  ::getpwuid_r(user, &entry, text.data(), text.size(), &found);
  return found ? std::optional<std::string>(entry.pw_name) : std::nullopt;
}

}  // namespace

void UserNames::take_answer(Nanos deadline) {
  if (!asking_ || !asking_->await(deadline)) return;
  if (answers_.size() >= kMostUserNames) answers_.clear();
  const Answer answer = asking_->take();
  answers_[answer.user] = answer;
  asking_.reset();
}

std::optional<std::string> UserNames::name_of(UserId user) {
  take_answer(0);
  const Nanos now = monotonic_now();
  const Answer* known = find_in(answers_, user);
  if (!asking_ && (!known || (!known->name && now - known->time > kAskAgainForName))) {
    asking_.emplace([user, now] { return Answer{user, look_up_user(user), now}; });
    take_answer(now + kWaitForName);
  }
  return value_in(answers_, user).name;
}

}  // namespace whystall
