#include "base/result.h"

#include <cerrno>
#include <system_error>

namespace whystall {

Failure fail(ErrorKind kind, std::string what, std::string remedy) {
  return Failure(Error{kind, std::move(what), std::move(remedy)});
}

Failure fail_errno(std::string_view action, int error_number, std::string remedy) {
  const bool refused = error_number == EPERM || error_number == EACCES;
  return fail(
      refused ? ErrorKind::unsupported : ErrorKind::failed,
      "cannot " + std::string(action) + ": " + std::generic_category().message(error_number),
      std::move(remedy));
}

}  // namespace whystall
