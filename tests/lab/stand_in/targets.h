// Lets slowfs serve as a parallel filesystem's client: it sends each request to one of several
// targets, keeps to a limit on calls in flight, and counts what Lustre's client counts.
// tests/lab/parallel.py sets the faults, and writes the counts in the clients' own formats.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

struct Target {
  // The lab sets these.
  volatile std::uint64_t delay_us, limit, is_down;

  std::uint64_t in_flight, queued, calls, total_us, bytes;
  std::array<std::uint64_t, 32> sent_with;  // so many in flight

  void call(std::size_t size) {
    static std::mutex mutex;
    static std::condition_variable ended;
    std::unique_lock lock(mutex);
    ++queued;
    ended.wait(lock, [&] { return in_flight < limit; });
    --queued;
    ++sent_with[std::min<std::size_t>(++in_flight, sent_with.size() - 1)];
    lock.unlock();

    // A call that is sent again after a recovery is timed from then.
    while (is_down != 0) ::usleep(10'000);
    const auto sent = std::chrono::steady_clock::now();
    if (delay_us > 0) ::usleep(static_cast<useconds_t>(delay_us));
    const auto took = std::chrono::steady_clock::now() - sent;

    lock.lock();
    --in_flight;
    ++calls;
    total_us += static_cast<std::uint64_t>(took / std::chrono::microseconds(1));
    bytes += size;
    ended.notify_all();
  }
};

struct Targets {
  volatile std::uint64_t stripe_count;
  Target metadata;
  std::array<Target, 4> data;

  Target& holding(off_t offset) {
    constexpr int kStripeBits = 20;
    return data[(static_cast<std::uint64_t>(offset) >> kStripeBits) % stripe_count];
  }
};
