// Leaves CUDA calls in every way other than by returning, as its standard input says. It answers
// each line with what happened.
#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <iostream>
#include <stdexcept>
#include <string>

extern "C" {
int cudaStreamSynchronize(void*);
void runInNextSync(void (*)());
}

namespace {

std::string events;
sem_t is_in_call;
std::jmp_buf way_out;

struct Noted {
  ~Noted() { events += " destroyed"; }
};

// All ways share this one call site.
[[gnu::noinline]] void sync_with(void (*within)()) {
  runInNextSync(within);
  if (cudaStreamSynchronize(nullptr) != 0) events += " failed";
}

// What the caller does next leaves this part of the stack untouched.
[[gnu::noinline]] void sync_far_down(void (*within)()) {
  std::array<volatile char, 1 << 16> room{};
  sync_with(within);
  room[0] = 1;
}

void nap() { ::usleep(20'000); }

void throw_through() {
  try {
    const Noted noted;
    sync_with([] { throw std::runtime_error("caught"); });
  } catch (const std::exception& error) {
    events += std::string(" ") + error.what();
  }
  sync_far_down(nap);
}

void* wait_in_call(void* /*unused*/) {
  const Noted noted;
  pthread_cleanup_push([](void*) { events += " cleaned"; }, nullptr);
  sync_with([] {
    ::sem_post(&is_in_call);
    ::pause();
  });
  pthread_cleanup_pop(0);
  return nullptr;
}

void cancel_within() {
  pthread_t thread{};
  void* result = nullptr;
  ::sem_init(&is_in_call, 0, 0);
  ::pthread_create(&thread, nullptr, wait_in_call, nullptr);
  ::sem_wait(&is_in_call);
  ::pthread_cancel(thread);
  ::pthread_join(thread, &result);
  if (result == PTHREAD_CANCELED) events += " cancelled";
}

void jump_out() {
  if (setjmp(way_out) == 0) sync_far_down([] { std::longjmp(way_out, 1); });
  events += " jumped";
}

void count_frames() {
  std::array<void*, 64> frames{};
  events += " " + std::to_string(::backtrace(frames.data(), frames.size()));
}

}  // namespace

int main() {
  for (std::string line; std::getline(std::cin, line); events.clear()) {
    if (line == "nap") sync_with(nap);
    if (line == "throw") throw_through();
    if (line == "cancel") cancel_within();
    if (line == "jump") jump_out();
    if (line == "trace") sync_with(count_frames);
    std::cout << "done" << events << std::endl;
  }
}
