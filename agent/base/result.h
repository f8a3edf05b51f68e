// The one way to report an error.
#pragma once

#include <string>
#include <string_view>

#include <tl/expected.hpp>

#include "base/fields.h"

namespace whystall {

// The values are the exit statuses.
enum class ErrorKind { failed = 1, bad_input = 2, unsupported = 3 };

constexpr bool is_known(ErrorKind value) {
  switch (value) {
    case ErrorKind::failed:
    case ErrorKind::bad_input:
    case ErrorKind::unsupported:
      return true;
  }
  return false;
}

struct Error {
  ErrorKind kind = ErrorKind::failed;
  std::string what;    // what failed, and why
  std::string remedy;  // what to do about it
};
FIELDS(Error, 3, Stored<&T::kind>, Stored<&T::what>, Stored<&T::remedy>)

template <typename T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

Failure fail(ErrorKind kind, std::string what, std::string remedy = {});

// A refused permission is `unsupported`; any other errno is `failed`.
Failure fail_errno(std::string_view action, int error_number, std::string remedy = {});

}  // namespace whystall
