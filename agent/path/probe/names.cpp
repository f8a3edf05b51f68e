#include "path/probe/names.h"

#include <netdb.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "path/probe/sockets.h"

namespace whystall {
namespace {

constexpr int kMostThreads = 8;

std::string name_of_address(const std::string& text) {
  const auto address = IpAddress::parse(text);
  if (!address) return {};
  const SocketAddress raw(*address, 0);
  std::array<char, NI_MAXHOST> name{};
  const int error =
      ::getnameinfo(raw.get(), raw.size(), name.data(), name.size(), nullptr, 0, NI_NAMEREQD);
  return error == 0 ? name.data() : "";
}

}  // namespace

struct NameFinder::Shared {
  std::mutex mutex;
  std::condition_variable finished;
  std::set<std::string> asked;
  std::deque<std::string> waiting;
  std::map<std::string, std::string> names;
  int threads = 0;

  void work() {
    std::unique_lock lock(mutex);
    while (!waiting.empty()) {
      const std::string address = waiting.front();
      waiting.pop_front();
      lock.unlock();
      std::string name = name_of_address(address);
      lock.lock();
      if (!name.empty()) names[address] = std::move(name);
    }
    --threads;
    finished.notify_all();
  }
};

NameFinder::NameFinder() : shared_(std::make_shared<Shared>()) {}

std::map<std::string, std::string> NameFinder::find(const std::set<std::string>& addresses,
                                                    Nanos patience) {
  std::unique_lock lock(shared_->mutex);
  for (const std::string& address : addresses) {
    if (!shared_->asked.insert(address).second) continue;
    shared_->waiting.push_back(address);
    if (shared_->threads == kMostThreads) continue;
    ++shared_->threads;
    std::thread([shared = shared_] { shared->work(); }).detach();
  }
  shared_->finished.wait_for(lock, std::chrono::nanoseconds(patience),
                             [&] { return shared_->threads == 0; });
  return shared_->names;
}

}  // namespace whystall
