#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/time.h"

namespace whystall {

// Looks up the names of addresses in the background. Nothing ever has to wait for DNS, not even
// the end of the program.
class NameFinder {
 public:
  NameFinder();

  // Starts on those that are new, waits for at most `patience`, and returns the names so far.
  std::map<std::string, std::string> find(const std::set<std::string>& addresses, Nanos patience);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace whystall
