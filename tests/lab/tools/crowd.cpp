// A neighbour that whystall takes for a job, and that would cost it dear.
//
//   crowd threads N      N threads that each wake 100 times a second
//   crowd idle N         N threads that never wake
//   crowd processes N    N processes that each look like a job, and wake 10 times a second
//   crowd churn N        N threads that start short-lived ones as fast as they can
//   crowd job SECONDS    a trainer that waits for its one worker half of the time
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

using namespace std::chrono_literals;

void take_name(const char* name) { ::prctl(PR_SET_NAME, name); }

// With a small stack, so that there can be many.
pthread_t start_thread(void* (*work)(void*)) {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, 64 << 10);
  pthread_t thread{};
  if (::pthread_create(&thread, &attributes, work, nullptr) != 0) std::abort();
  return thread;
}

// A wait that times out gets a record of its own, where a plain sleep would be summed.
[[noreturn]] void poll_every(std::chrono::nanoseconds period) {
  sem_t never;
  ::sem_init(&never, 0, 0);
  while (true) {
    const std::chrono::nanoseconds end =
        std::chrono::system_clock::now().time_since_epoch() + period;
    const timespec deadline{end / 1s, (end % 1s).count()};
    ::sem_timedwait(&never, &deadline);
  }
}

void* poll_often(void* /*unused*/) { poll_every(10ms); }

void* rest(void* /*unused*/) {
  ::pause();
  return nullptr;
}

void* churn(void* /*unused*/) {
  while (true) ::pthread_join(start_thread([](void*) -> void* { return nullptr; }), nullptr);
}

int train(int seconds) {
  std::array<int, 2> batches{};
  if (::pipe(batches.data()) != 0) return 1;
  char batch = 0;
  if (::fork() == 0) {
    take_name("pt_data_worker");
    ::close(batches[0]);
    do std::this_thread::sleep_for(100ms);
    while (::write(batches[1], &batch, 1) == 1);
    return 0;
  }
  for (int step = 0; step < 10 * seconds && ::read(batches[0], &batch, 1) == 1; ++step)
    std::this_thread::sleep_for(50ms);
  return 0;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const std::string_view kind = arguments[1];
  const auto number = static_cast<int>(std::strtol(arguments[2], nullptr, 10));
  if (kind == "job") return train(number);
  take_name("pt_data_pin");
  for (int i = 0; i < number; ++i) {
    if (kind != "processes") {
      start_thread(kind == "threads" ? poll_often : kind == "idle" ? rest : churn);
    } else if (::fork() == 0) {
      poll_every(100ms);
    }
  }
  ::pause();
}
