#include "http/login_queue.h"

#include <gtest/gtest.h>

namespace whystall {
namespace {

class Guessing : public testing::Test {
 protected:
  LoginQueue::Attempt offer(const std::string& password, const std::string& source) {
    LoginQueue::Attempt attempt(new LoginAttempt{"user", password, source, password});
    queue.add(attempt);
    return attempt;
  }

  void flood(int guesses, int sources) {
    for (const int end = guessed_ + guesses; guessed_ < end; ++guessed_)
      offer(std::to_string(guessed_), "guesser " + std::to_string(guessed_ % sources));
  }

  LoginQueue queue;

 private:
  int guessed_ = 0;
};

TEST_F(Guessing, AnAddressThatHasTriedLittleGoesFirst) {
  flood(500, 50);
  const auto scraper = offer("new", "scraper");
  flood(500, 50);
  EXPECT_EQ(queue.take_best(), scraper);
}

TEST_F(Guessing, AnAddressThatHasLoggedInGoesBeforeEndlessOthers) {
  LoginQueue earlier;
  earlier.note_right("scraper");
  queue.learn_from(earlier);
  queue.note_guess("scraper");  // its old password
  flood(4500, 1'000'000);
  const auto scraper = offer("new", "scraper");
  flood(100, 1'000'000);
  EXPECT_EQ(queue.take_best(), scraper);
}

TEST_F(Guessing, APasswordThatComesAgainGoesBeforeGuessesThatLookAlike) {
  for (const auto& [sources, source] : {std::pair{1, "guesser 0"}, {1'000'000, "scraper"}}) {
    queue = {};
    flood(100, sources);
    offer("new", source);
    ASSERT_EQ(queue.find("new"), nullptr);
    flood(500, sources);
    const auto again = offer("new", source);
    flood(100, sources);
    EXPECT_EQ(queue.take_best(), again) << source;
  }
}

TEST_F(Guessing, AGuesserAtTheScrapersAddressGainsNothingByRepeatingItself) {
  int guess = 0;
  const auto keep_the_queue_full = [&] {
    for (int i = 0; i < 2 * 4; ++i) {
      const std::string password = std::to_string(guess + i / 2);
      if (!queue.find(password)) offer(password, "proxy");
    }
    guess += 4;
  };
  keep_the_queue_full();
  offer("new", "proxy");
  ASSERT_EQ(queue.find("new"), nullptr);
  for (int checks = 0; checks < 20; ++checks) {
    queue.take_best();
    keep_the_queue_full();
  }
  const auto again = offer("new", "proxy");
  keep_the_queue_full();
  EXPECT_EQ(queue.take_best(), again);
}

}  // namespace
}  // namespace whystall
