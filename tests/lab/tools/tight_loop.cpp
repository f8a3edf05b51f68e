// A trainer and one worker that do as little as they can, so that any cost of watching them shows.
//
//   tight_loop serve PORT          answers each request with 20,000 bytes
//   tight_loop STEP_US [PORT GETS] takes batches, for each of which the worker makes GETS requests
//
// On SIGUSR1 the trainer prints the time, its steps so far, and the seconds that it has spent on
// taking batches, and of those on a CPU. On SIGUSR2 it then waits for a line of input. The worker
// is named as PyTorch's are, unless NAMELESS is set.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t kRequestBytes = 100;
constexpr std::size_t kReplyBytes = 20'000;

volatile std::sig_atomic_t asked_by = 0;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool receive_all(int from, std::size_t bytes) {
  static std::array<char, kReplyBytes> buffer;
  for (ssize_t got = 0; bytes > 0; bytes -= static_cast<std::size_t>(got)) {
    if (got = ::read(from, buffer.data(), bytes); got <= 0) return false;
  }
  return true;
}

bool send_all(int to, std::size_t bytes) {
  static const std::array<char, kReplyBytes> kZeros{};
  return ::write(to, kZeros.data(), bytes) == static_cast<ssize_t>(bytes);
}

// Binds or connects a new socket to this port of localhost.
int socket_at(const std::string& port, int (*join)(int, const sockaddr*, socklen_t)) {
  const int made = ::socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  ::setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(std::stoi(port))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)},
                            .sin_zero = {}};
  return join(made, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ? made : -1;
}

int serve(const std::string& port) {
  const int listener = socket_at(port, ::bind);
  if (::listen(listener, 1) != 0) return 1;
  while (true) {
    const int client = ::accept(listener, nullptr, nullptr);
    while (receive_all(client, kRequestBytes) && send_all(client, kReplyBytes)) {
    }
    ::close(client);
  }
}

int work(int orders, int batches, const std::vector<std::string>& arguments) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::secure_getenv("NAMELESS") == nullptr) ::prctl(PR_SET_NAME, "pt_data_worker");
  const int gets = arguments.size() > 2 ? std::stoi(arguments[2]) : 0;
  const int server = gets > 0 ? socket_at(arguments[1], ::connect) : -1;
  while (receive_all(orders, 1)) {
    for (int i = 0; i < gets; ++i) {
      if (!send_all(server, kRequestBytes) || !receive_all(server, kReplyBytes)) return 1;
    }
    if (!send_all(batches, 1)) break;
  }
  return 0;
}

int train(int orders, int batches, std::chrono::microseconds step) {
  for (const int number : {SIGUSR1, SIGUSR2}) {
    if (std::signal(number, [](int sent) { asked_by = sent; }) == SIG_ERR) return 1;
  }
  std::cout << std::fixed << "ready" << std::endl;
  double waited = 0;
  std::clock_t ran = 0;
  for (long steps = 1;; ++steps) {
    // Reading that clock is a system call. With no step, all of its CPU time is in the wait.
    const std::clock_t ran_before = step.count() > 0 ? std::clock() : 0;
    const double began = seconds_now();
    if (!send_all(orders, 1) || !receive_all(batches, 1)) return 1;
    const double ended = seconds_now();
    waited += ended - began;
    if (step.count() > 0) ran += std::clock() - ran_before;
    if (const int asked = asked_by; asked != 0) {
      asked_by = 0;
      std::cout << ended << ' ' << steps << ' ' << waited << ' '
                << static_cast<double>(step.count() > 0 ? ran : std::clock()) / CLOCKS_PER_SEC
                << std::endl;
      if (asked == SIGUSR2) std::cin.ignore();
    }
    std::this_thread::sleep_for(step);
  }
}

}  // namespace

int main(int count, char** words) {
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.empty()) return 2;
  if (arguments[0] == "serve") return serve(arguments.at(1));
  std::array<int, 2> orders{};
  std::array<int, 2> batches{};
  if (::pipe(orders.data()) != 0 || ::pipe(batches.data()) != 0) return 1;
  if (::fork() == 0) return work(orders[0], batches[1], arguments);
  ::close(batches[1]);
  return train(orders[1], batches[0], std::chrono::microseconds(std::stoi(arguments[0])));
}
