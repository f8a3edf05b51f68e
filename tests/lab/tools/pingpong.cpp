// Makes context switches as fast as it can. For each number on standard input, two threads pass a
// byte to and fro that many times; it then prints how many switches that took.
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <thread>

namespace {

long switches() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

}  // namespace

int main() {
  std::array<int, 2> there{};
  std::array<int, 2> back{};
  if (::pipe(there.data()) != 0 || ::pipe(back.data()) != 0) return 1;
  std::thread([=] {
    char byte = 0;
    while (::read(there[0], &byte, 1) == 1 && ::write(back[1], &byte, 1) == 1) {
    }
  }).detach();

  for (long rounds = 0; std::cin >> rounds;) {
    const long before = switches();
    for (char byte = 0; rounds > 0; --rounds) {
      if (::write(there[1], &byte, 1) != 1 || ::read(back[0], &byte, 1) != 1) return 1;
    }
    std::cout << switches() - before << std::endl;
  }
}
