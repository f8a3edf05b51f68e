#pragma once

#include <poll.h>
#include <unistd.h>

#include <span>
#include <utility>

#include "base/time.h"

namespace whystall {

// Owns a file descriptor. A negative number is no descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

bool is_readable(int descriptor);

// Waits until one of them has an event, a signal comes, or the deadline has passed.
void poll_until(std::span<pollfd> watched, Nanos deadline);

// Raises the soft limit to the hard one.
void allow_many_descriptors();

}  // namespace whystall
