#include "daemon/control/server.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/maps.h"
#include "base/text.h"
#include "feed/observation.h"
#include "stall/diagnosis.h"

namespace whystall {
namespace {

// Each client may hold frames that it has not read yet, so their number bounds that memory.
constexpr std::size_t kMostClients = 16;
// Keeps a flood of connections from holding up the next tick.
constexpr int kMostCallersAtOnce = 64;
// So clients get a fiftieth of the loop's time, after a burst of 200 ms.
constexpr Nanos kRestPerServing = 50;
constexpr Nanos kSavedForServing = 10 * kSecond;
// Each tick costs CPU and takes room in the history. A user who has had a burst of 16 early ones
// gets one in this time, and otherwise waits for the regular tick.
constexpr Nanos kRestPerEarlyTick = 2 * kSecond;
constexpr Nanos kSavedForEarlyTicks = 16 * kRestPerEarlyTick;

bool listen_for(int events, int descriptor, std::uint32_t kinds) {
  epoll_event wanted{.events = kinds};
  return ::epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &wanted) == 0;
}

template <typename T>
Result<T> of_request(Result<T> read) {
  if (!read) read.error().what.insert(0, "the request to the agent ");
  return read;
}

Error places_are_taken() {
  return {ErrorKind::failed, fmt::format("the agent serves {} commands already", kMostClients),
          "end one, or pass --no-agent"};
}

Error place_is_lost() {
  return {ErrorKind::failed,
          "the agent has given this command's place to another user, who had fewer",
          "run fewer at once, or pass --no-agent"};
}

void begin_serving(ClientId id, const Request& request, Sampler& sampler) {
  sampler.clients().add(id, {request.last == 0, request.may_trace_cuda, !request.may_probe},
                        request.selection.empty());
}

}  // namespace

ControlServer::ControlServer(ControlSocket socket, Descriptor events, Searches searches,
                             RecordingHeader header)
    : socket_(std::move(socket)),
      events_(std::move(events)),
      searches_(std::move(searches)),
      header_(std::move(header)),
      serving_(kSavedForServing) {}

Result<ControlServer> ControlServer::open(const Settings& settings) {
  auto socket = ControlSocket::open(settings.control);
  if (!socket) return Failure(socket.error());
  auto searches = Searches::start(settings);
  if (!searches) return Failure(searches.error());
  Descriptor events(::epoll_create1(EPOLL_CLOEXEC));
  if (!events || !listen_for(events.get(), socket->descriptor(), EPOLLIN) ||
      !listen_for(events.get(), searches->descriptor(), EPOLLIN))
    return fail_errno("watch " + settings.control.socket, errno);
  return ControlServer(std::move(*socket), std::move(events), std::move(*searches),
                       header_for(settings));
}

// When all places are taken, the user who has the most gives up the newest, unless that would leave
// them with fewer than the newcomer.
bool ControlServer::make_room_for(uid_t user, Sampler& sampler) {
  if (clients_.size() < kMostClients) return true;
  std::map<uid_t, int> held;
  for (const auto& [id, client] : clients_) ++held[client.user];
  const auto weakest = std::ranges::max_element(clients_, {}, [&](const auto& entry) {
    return std::pair(held[entry.second.user], entry.second.came);
  });
  if (held[weakest->second.user] <= held[user] + 1) return false;
  weakest->second.connection.send_last(pack(place_is_lost()), monotonic_now());
  weakest->second.connection.flush();
  forget(weakest->first, sampler);
  clients_.erase(weakest);
  return true;
}

void ControlServer::accept_callers(Nanos now, Sampler& sampler) {
  for (int round = 0; round < kMostCallersAtOnce; ++round) {
    Descriptor caller(::accept4(socket_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller) return;
    const int id = caller.get();
    const uid_t user = client_user(id);
    Connection connection(std::move(caller), now);
    if (!socket_.admits(id)) {
      connection.send_last(pack(not_admitted().value()), now);
    } else if (!make_room_for(user, sampler)) {
      connection.send_last(pack(places_are_taken()), now);
    } else if (listen_for(events_.get(), id, EPOLLIN | EPOLLOUT | EPOLLET)) {
      clients_.emplace(id, Client{std::move(connection), user, monotonic_now()});
      continue;
    }
    connection.flush();
  }
}

Result<> ControlServer::take(const Block& block, Client& client, Sampler& sampler) {
  if (block.kind == BlockKind::summary_request) {
    return of_request(unpack<SummaryRequest>(block))
        .and_then([&](const SummaryRequest& request) { return summarize_(request.job); })
        .map([&](const JobSummary& summary) {
          client.connection.send_last(pack(summary), monotonic_now());
        });
  }
  return of_request(unpack<Request>(block)).and_then([&](Request&& request) {
    return take_in(std::move(request), client, sampler);
  });
}

Result<> ControlServer::take_in(Request request, Client& client, Sampler& sampler) {
  const ClientId id = client.connection.descriptor();
  if (!request.selection.pids.empty() && request.own_pid != client_pid(id)) {
    return fail(ErrorKind::unsupported, "the agent numbers processes in another PID namespace",
                "select by --job or --cgroup, or run this on the host");
  }
  if (auto able = sampler.check_can_serve_clients(); !able) return able;
  if (request.selection.empty()) {
    begin_serving(id, client.request.emplace(std::move(request)), sampler);
    return {};
  }
  searches_.add(id, {client.user, request.selection,
                     request.last > 0 ? std::optional(sampler.watched()) : std::nullopt});
  client.awaiting_search = std::move(request);
  return {};
}

void ControlServer::take_searches(Sampler& sampler) {
  const Nanos now = monotonic_now();
  for (auto& [id, found] : searches_.take(now)) {
    Client& client = clients_.at(id);
    if (!found) {
      client.connection.send_last(pack(found.error()), now);
      continue;
    }
    if (client.awaiting_search) {
      client.request = std::exchange(client.awaiting_search, {});
      begin_serving(id, *client.request, sampler);
    }
    sampler.clients().add_processes(id, std::move(*found));
  }
}

void ControlServer::forget(ClientId id, Sampler& sampler) {
  searches_.remove(id);
  sampler.clients().remove(id);
}

void ControlServer::reconfigure(const Settings& settings) {
  header_ = header_for(settings);
  if (const auto opened = socket_.open_to(settings.control.group); !opened)
    spdlog::warn("{}", printable(opened.error().what));
  for (auto& [id, client] : clients_) {
    if (!socket_.admits(id) && !client.connection.has_said_all())
      client.connection.send_last(pack(not_admitted().value()), monotonic_now());
  }
}

void ControlServer::serve(Sampler& sampler) {
  const Nanos work_before = thread_cpu_time();
  // There are few enough to look at them all, so the events only need clearing.
  std::array<epoll_event, kMostClients + 2> events;
  ::epoll_wait(events_.get(), events.data(), events.size(), 0);
  const Nanos now = monotonic_now();
  accept_callers(now, sampler);
  for (auto& [id, client] : clients_) {
    const auto block = of_request(client.connection.receive());
    if (block && !*block) continue;
    const auto taken = block.and_then(
        [&, &client = client](const auto& whole) { return take(*whole, client, sampler); });
    if (!taken) client.connection.send_last(pack(taken.error()), now);
  }
  flush_and_sweep(sampler);
  serving_.spend(kRestPerServing * (thread_cpu_time() - work_before), now);
}

void ControlServer::flush_and_sweep(Sampler& sampler) {
  take_searches(sampler);
  const Nanos now = monotonic_now();
  for (auto it = clients_.begin(); it != clients_.end();) {
    Connection& connection = it->second.connection;
    connection.flush();
    const bool is_over =
        connection.is_over(now) || (it->second.awaiting_search && connection.is_leaving());
    if (is_over || connection.has_said_all()) forget(it->first, sampler);
    it = is_over ? clients_.erase(it) : std::next(it);
  }
}

bool ControlServer::wants_tick(const Client& client) const {
  const Allowance* allowance = find_in(early_ticks_, client.user);
  return client.request && !client.connection.has_said_all() &&
         (!client.has_header || client.connection.is_leaving()) &&
         (!allowance || allowance->next_use() <= monotonic_now());
}

bool ControlServer::wants_tick() const {
  return std::ranges::any_of(clients_, [&](const auto& entry) { return wants_tick(entry.second); });
}

void ControlServer::note_early_tick() {
  const Nanos now = monotonic_now();
  std::erase_if(early_ticks_, [&](const auto& entry) { return entry.second.is_full(now); });
  std::set<uid_t> users;
  for (const auto& [id, client] : clients_) {
    if (wants_tick(client)) users.insert(client.user);
  }
  for (const uid_t user : users)
    early_ticks_.try_emplace(user, kSavedForEarlyTicks).first->second.spend(kRestPerEarlyTick, now);
}

void ControlServer::begin(Client& client, Nanos now, const History& history,
                          const Sampler& sampler) const {
  RecordingHeader header = header_;
  header.focus.start = std::max<Nanos>(now - client.request->last, 0);
  Meaning& meaning = header.meaning.emplace();
  meaning.started = sampler.clients().family_of(client.connection.descriptor());
  for (const auto& [pid, started] : meaning.started) header.selected.push_back(pid);
  if (client.request->last > 0)
    meaning.users = history.latest_users(client.request->selection.jobs);
  std::vector<SharedBlock> past = history.since(header.focus.start, kContext);
  if (!past.empty() && !past[0]->is_frame()) header.has_digests = true;
  client.connection.send(std::make_shared<const Block>(pack(header)), now);
  for (SharedBlock& block : past) client.connection.send(std::move(block), now);
  client.has_header = true;
}

void ControlServer::after_tick(const Result<SharedBlock>& frame, const History& history,
                               Sampler& sampler) {
  const Nanos now = frame ? (*frame)->time : monotonic_now();
  for (auto& [id, client] : clients_) {
    Connection& connection = client.connection;
    if (!client.request || connection.has_said_all()) continue;
    const bool is_last = client.has_header ? connection.is_leaving() : client.request->last > 0;
    if (!frame) {
      connection.send_last(pack(frame.error()), now);
    } else if (client.has_header) {
      connection.send(*frame, now);
    } else {
      begin(client, now, history, sampler);
    }
    if (is_last) connection.send_last(Block::pack(BlockKind::end), now);
  }
  flush_and_sweep(sampler);
}

}  // namespace whystall
