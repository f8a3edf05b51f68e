#pragma once

#include <map>
#include <set>
#include <string>

#include "base/limited_read.h"
#include "gnmi/fleet.h"

namespace whystall::gnmi {

// Reads each file once, however many switches name it.
class CredentialFiles {
 public:
  explicit CredentialFiles(ReadStep step) : step_(std::move(step)) {}

  // Errors name the key and not the file, whose name may be a password typed in the wrong place.
  Result<Credentials> read_for(const SwitchConfig& config);

 private:
  ReadStep step_;
  std::map<std::string, std::string> texts_;
};

// Reads the files of switches that are not connected again, on another thread, so that a new
// password or certificate needs no reload. Files that are bad or hang change nothing.
class CredentialRenewal {
 public:
  // Never waits. The fleet must have the same switches in every call.
  void tend(Fleet& fleet);

 private:
  using Renewed = std::map<std::string, Result<Credentials>>;  // by switch

  void take(Result<Renewed> renewed, Fleet& fleet);

  LimitedRead<Renewed> reading_;
  Nanos due_ = 0;
  std::set<std::string> complaints_;  // of the last read
};

}  // namespace whystall::gnmi
