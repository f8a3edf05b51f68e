#include "feed/pacer.h"
#include "collect/sampler.h"

#include <poll.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace whystall {

Result<Pacer> Pacer::create() {
  return Signals::hear({SIGINT, SIGTERM}).map([](Signals&& stops) {
    Pacer pacer;
    pacer.signals_ = std::move(stops);
    return pacer;
  });
}

Pacer::Wake Pacer::wait_until(Nanos deadline, int descriptor) const {
  std::array<pollfd, 4> watched{{{signals_.descriptor(), POLLIN, 0},
                                 {other_stop_, POLLIN, 0},
                                 {input_, POLLIN, 0},
                                 {descriptor, POLLIN, 0}}};
  poll_until(watched, deadline);
  if (watched[0].revents != 0 || watched[1].revents != 0) return Wake::stop;
  return watched[2].revents != 0 ? Wake::input : Wake::due;
}

Pacer::Wake Pacer::wait_until(Nanos deadline, Sampler& sampler) const {
  while (true) {
    const Wake wake = wait_until(deadline, sampler.filling_descriptor());
    if (wake == Wake::stop || monotonic_now() >= deadline) return wake;
    if (is_readable(sampler.filling_descriptor())) sampler.drain();
    if (wake == Wake::input) return wake;
  }
}

bool Pacer::is_stopped() const { return is_readable(signals_.descriptor()); }

bool Pacer::wait_for_other_stop() const {
  std::array<pollfd, 2> watched{{{signals_.descriptor(), POLLIN, 0}, {other_stop_, POLLIN, 0}}};
  while (::poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) {
  }
  return watched[1].revents != 0;
}

}  // namespace whystall
