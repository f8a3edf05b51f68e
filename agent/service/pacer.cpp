#include "service/pacer.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace whystall {

Result<Pacer> Pacer::create() {
  sigset_t stops;
  ::sigemptyset(&stops);
  ::sigaddset(&stops, SIGINT);
  ::sigaddset(&stops, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  Pacer pacer;
  pacer.signals_ = Descriptor(::signalfd(-1, &stops, SFD_CLOEXEC));
  if (!pacer.signals_) return fail_errno("listen for signals", errno);
  return pacer;
}

bool Pacer::wait_until(Nanos deadline, Sampler& sampler) const {
  do {
    std::array<pollfd, 3> watched{{{signals_.get(), POLLIN, 0},
                                   {other_stop_, POLLIN, 0},
                                   {sampler.filling_descriptor(), POLLIN, 0}}};
    const Nanos left = std::max<Nanos>(deadline - monotonic_now(), 0);
    const timespec timeout{left / kSecond, left % kSecond};
    ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
    if (watched[0].revents != 0 || watched[1].revents != 0) return false;
    if (watched[2].revents != 0) sampler.drain();
  } while (monotonic_now() < deadline);
  return true;
}

bool Pacer::is_stopped() const {
  pollfd watched{signals_.get(), POLLIN, 0};
  return ::poll(&watched, 1, 0) > 0;
}

bool Pacer::wait_for_other_stop() const {
  std::array<pollfd, 2> watched{{{signals_.get(), POLLIN, 0}, {other_stop_, POLLIN, 0}}};
  while (::poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) {
  }
  return watched[1].revents != 0;
}

}  // namespace whystall
