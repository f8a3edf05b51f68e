#include "daemon/control/callers.h"

#include <fmt/format.h>

#include <algorithm>

namespace whystall {
namespace {

constexpr std::ptrdiff_t kMostOfOneOwner = 4;
// So an owner may ask once a second, after a burst of 30.
constexpr Nanos kRestPerRequest = kSecond;
constexpr Nanos kSavedForRequests = 30 * kRestPerRequest;
// And their summaries take a two-hundredth of the loop's time at most.
constexpr Nanos kRestPerAnswering = 200;

}  // namespace

Result<Caller> Reception::admit(int connection, const ControlSocket& socket, const Sampler& sampler,
                                const std::vector<Caller>& served) {
  const uid_t user = client_user(connection);
  if (socket.is_operator(connection)) return Caller{user};
  if (!socket.serves_owners()) return not_admitted();

  const Nanos now = monotonic_now();
  std::erase_if(requests_, [&](const auto& entry) { return entry.second.is_full(now); });
  Allowance& requests = requests_.try_emplace(user, kSavedForRequests).first->second;
  if (requests.next_use() > now) {
    return fail(ErrorKind::failed, "you have asked the agent too often",
                "ask once a second at most, or use whystall top");
  }
  requests.spend(kRestPerRequest, now);
  if (std::ranges::count(served, user, &Caller::user) >= kMostOfOneOwner) {
    return fail(ErrorKind::failed,
                fmt::format("the agent serves {} commands of yours already", kMostOfOneOwner),
                "end one of them");
  }
  const auto realm = sampler.realm_of(client_pid(connection));
  if (!realm) return fail(ErrorKind::unsupported, "the process that called the agent has ended");
  return Caller{user, Owner{user, *realm}};
}

void Reception::charge(const Owner& owner, Nanos work) {
  requests_.try_emplace(owner.user, kSavedForRequests)
      .first->second.spend(kRestPerAnswering * work, monotonic_now());
}

}  // namespace whystall
