#include "http/login_queue.h"

#include <algorithm>

#include "base/maps.h"

namespace whystall {
namespace {

// Each takes a run of bcrypt, so a longer queue would outlast a scrape.
constexpr std::size_t kMostAttempts = 16;
constexpr std::ptrdiff_t kMostAttemptsOfOneSource = 4;
// A scraper sends its old password until it is given the new one, which makes it no guesser.
constexpr std::size_t kForgivenGuesses = 8;
constexpr std::size_t kMostSources = 4096;
// 512 KiB, which is cleared when a quarter of it is set. That outlasts a scrape interval of
// guesses.
constexpr std::size_t kSeenPlaces = 1 << 17;
constexpr std::size_t kMostSeen = kSeenPlaces / 4;
constexpr std::uint16_t kLastRound = 0xffff;

}  // namespace

LoginQueue::Standing& LoginQueue::standing_of(const std::string& source) {
  // Those that have guessed least are forgotten first, and those that have logged in last.
  while (sources_.size() >= kMostSources && !sources_.contains(source)) {
    const auto is_stranger = [](const auto& entry) { return !entry.second.has_logged_in; };
    if (std::ranges::none_of(sources_, is_stranger)) sources_.clear();
    for (auto& [name, standing] : sources_) standing.guesses /= 2;
    std::erase_if(sources_, [&](const auto& entry) {
      return is_stranger(entry) && entry.second.guesses == 0;
    });
  }
  return sources_[source];
}

void LoginQueue::note_right(const std::string& source) { standing_of(source) = {true, 0}; }

void LoginQueue::note_guess(const std::string& source) { ++standing_of(source).guesses; }

LoginQueue::Weakness LoginQueue::weakness_of(const Attempt& attempt) const {
  const Standing standing = value_in(sources_, attempt->source);
  const bool is_trusted = standing.has_logged_in && standing.guesses <= kForgivenGuesses;
  // A source that has been forgotten has still made this attempt.
  return {!is_trusted, std::max<std::size_t>(standing.guesses, 1), !attempt->is_repeated,
          attempt->first_round};
}

void LoginQueue::look_up_past(LoginAttempt& attempt) {
  if (seen_.empty() || seen_count_ == kMostSeen || round_ == kLastRound) {
    seen_.assign(kSeenPlaces, {});
    seen_count_ = 0;
    round_ = 1;
  }
  const std::size_t hash = std::hash<std::string>()(attempt.digest);
  const auto tag = static_cast<std::uint16_t>(hash / kSeenPlaces);
  Seen& seen = seen_[hash % kSeenPlaces];
  attempt.is_repeated = seen.first_round != 0 && seen.tag == tag;
  attempt.first_round = attempt.is_repeated ? seen.first_round : round_;
  if (seen.first_round != 0) return;
  seen = {tag, round_};
  ++seen_count_;
}

LoginQueue::Attempt LoginQueue::add(const Attempt& attempt) {
  look_up_past(*attempt);
  if (!attempt->is_repeated) note_guess(attempt->source);
  waiting_.push_back(attempt);
  const auto is_of_source = [&](const Attempt& one) { return one->source == attempt->source; };
  const bool has_too_many =
      std::ranges::count_if(waiting_, is_of_source) > kMostAttemptsOfOneSource;
  if (!has_too_many && waiting_.size() <= kMostAttempts) return nullptr;
  // From the back, so that of equals the newest goes.
  const auto worst =
      std::ranges::max_element(waiting_.rbegin(), waiting_.rend(), {}, [&](const Attempt& one) {
        return std::pair(has_too_many && is_of_source(one), weakness_of(one));
      });
  Attempt lost = *worst;
  std::erase(waiting_, lost);
  return lost;
}

LoginQueue::Attempt LoginQueue::find(const std::string& digest) const {
  const auto found = std::ranges::find(waiting_, digest, &LoginAttempt::digest);
  return found == waiting_.end() ? nullptr : *found;
}

LoginQueue::Attempt LoginQueue::take_best() {
  Attempt best =
      std::ranges::min(waiting_, {}, [&](const Attempt& one) { return weakness_of(one); });
  std::erase(waiting_, best);
  if (round_ < kLastRound) ++round_;
  return best;
}

}  // namespace whystall
