#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/background.h"

namespace whystall {

// Looks up the names of addresses in the background. Nothing ever has to wait for DNS, not even
// the end of the program.
class NameFinder {
 public:
  // Starts on those that are new, waits for at most `patience`, and returns the names so far.
  std::map<std::string, std::string> find(const std::set<std::string>& addresses, Nanos patience);

 private:
  struct Lookups {
    std::deque<std::string> waiting;
    std::map<std::string, std::string> names;
    int threads = 0;  // that will still take from `waiting`
  };

  static void look_up_waiting(const Shared<Lookups>& shared);

  std::set<std::string> asked_;
  Shared<Lookups> lookups_;
  std::vector<Detached<>> threads_;
};

}  // namespace whystall
