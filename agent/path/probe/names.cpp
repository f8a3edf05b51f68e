#include "path/probe/names.h"

#include <netdb.h>

#include "path/probe/sockets.h"

namespace whystall {
namespace {

// A lookup that hangs holds one thread, so a few slow names must not hold up the rest.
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

void NameFinder::look_up_waiting(const Shared<Lookups>& shared) {
  const auto take_next = [](Lookups& lookups) -> std::optional<std::string> {
    if (lookups.waiting.empty()) {
      --lookups.threads;
      return std::nullopt;
    }
    std::string address = std::move(lookups.waiting.front());
    lookups.waiting.pop_front();
    return address;
  };
  while (const auto address = shared.with(take_next)) {
    const std::string name = name_of_address(*address);
    if (!name.empty()) shared.with([&](Lookups& lookups) { lookups.names[*address] = name; });
  }
}

std::map<std::string, std::string> NameFinder::find(const std::set<std::string>& addresses,
                                                    Nanos patience) {
  const Nanos deadline = monotonic_now() + patience;
  for (const std::string& address : addresses) {
    if (!asked_.insert(address).second) continue;
    lookups_.with([&](Lookups& lookups) {
      lookups.waiting.push_back(address);
      if (lookups.threads == kMostThreads) return;
      ++lookups.threads;
      threads_.emplace_back([shared = lookups_] { look_up_waiting(shared); });
    });
  }
  std::erase_if(threads_, [&](const Detached<>& thread) { return thread.await(deadline); });
  return lookups_.with([](const Lookups& lookups) { return lookups.names; });
}

}  // namespace whystall
