#include "daemon/control/server.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.h"
#include "feed/observation.h"
#include "stall/diagnosis.h"

namespace whystall {
namespace {

// Each client may hold frames that it has not read yet, so their number bounds that memory.
constexpr std::size_t kMostClients = 16;
// Keeps a flood of connections from holding up the next tick.
constexpr int kMostCallersAtOnce = 64;

bool listen_for(int events, int descriptor, std::uint32_t kinds) {
  epoll_event wanted{.events = kinds};
  return ::epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &wanted) == 0;
}

template <typename T>
Result<T> of_request(Result<T> read) {
  if (!read) read.error().what.insert(0, "the request to the agent ");
  return read;
}

Result<> take_in(const Request& request, int connection, Sampler& sampler) {
  if (!request.selection.pids.empty() && request.own_pid != client_pid(connection)) {
    return fail(ErrorKind::unsupported, "the agent numbers processes in another PID namespace",
                "select by --job or --cgroup, or run this on the host");
  }
  // Only a live watch needs its selection to exist: with --last, the job may have ended.
  return sampler.add_client(connection, request.selection,
                            {request.last == 0, request.may_trace_cuda, !request.may_probe});
}

}  // namespace

Result<ControlServer> ControlServer::open(const Settings& settings) {
  auto socket = ControlSocket::open(settings.control);
  if (!socket) return Failure(socket.error());
  Descriptor events(::epoll_create1(EPOLL_CLOEXEC));
  if (!events || !listen_for(events.get(), socket->descriptor(), EPOLLIN | EPOLLET))
    return fail_errno("watch " + settings.control.socket, errno);
  return ControlServer(std::move(*socket), std::move(events), header_for(settings));
}

void ControlServer::accept_callers(Nanos now) {
  for (int round = 0; round < kMostCallersAtOnce; ++round) {
    Descriptor caller(::accept4(socket_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller) return;
    const int id = caller.get();
    Connection connection(std::move(caller), now);
    if (!socket_.admits(id)) {
      connection.send_last(pack(not_admitted().value()), now);
    } else if (clients_.size() >= kMostClients) {
      const std::string what = fmt::format("the agent serves {} commands already", kMostClients);
      connection.send_last(pack(Error{ErrorKind::failed, what, "end one, or pass --no-agent"}),
                           now);
    } else if (listen_for(events_.get(), id, EPOLLIN | EPOLLOUT | EPOLLET)) {
      clients_.emplace(id, Client{std::move(connection)});
      continue;
    }
    connection.flush();
  }
}

Result<> ControlServer::take(const Block& block, Client& client, Sampler& sampler) const {
  if (block.kind == BlockKind::summary_request) {
    return of_request(unpack<SummaryRequest>(block))
        .and_then([&](const SummaryRequest& request) { return summarize_(request.job); })
        .map([&](const JobSummary& summary) {
          client.connection.send_last(pack(summary), monotonic_now());
        });
  }
  return of_request(unpack<Request>(block)).and_then([&](const Request& request) {
    return take_in(request, client.connection.descriptor(), sampler).map([&] {
      client.request = request;
    });
  });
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
  // There are few enough to look at them all, so the events only need clearing.
  std::array<epoll_event, kMostClients + 1> events;
  ::epoll_wait(events_.get(), events.data(), events.size(), 0);
  const Nanos now = monotonic_now();
  accept_callers(now);
  for (auto& [id, client] : clients_) {
    const auto block = of_request(client.connection.receive());
    if (block && !*block) continue;
    const auto taken = block.and_then(
        [&, &client = client](const auto& whole) { return take(*whole, client, sampler); });
    if (!taken) client.connection.send_last(pack(taken.error()), now);
  }
  flush_and_sweep(sampler);
}

void ControlServer::flush_and_sweep(Sampler& sampler) {
  const Nanos now = monotonic_now();
  for (auto it = clients_.begin(); it != clients_.end();) {
    Connection& connection = it->second.connection;
    connection.flush();
    const bool is_over = connection.is_over(now);
    if (is_over || connection.has_said_all()) sampler.remove_client(it->first);
    it = is_over ? clients_.erase(it) : std::next(it);
  }
}

bool ControlServer::wants_tick() const {
  return std::ranges::any_of(clients_, [](const auto& entry) {
    const Client& client = entry.second;
    return client.request && !client.connection.has_said_all() &&
           (!client.has_header || client.connection.is_leaving());
  });
}

void ControlServer::begin(Client& client, Nanos now, const History& history,
                          const Sampler& sampler) const {
  RecordingHeader header = header_;
  header.focus.start = std::max<Nanos>(now - client.request->last, 0);
  const std::set<Pid> selected = sampler.clients().family_of(client.connection.descriptor());
  header.selected.assign(selected.begin(), selected.end());
  client.connection.send(std::make_shared<const Block>(pack(header)), now);
  for (SharedBlock& block : history.since(header.focus.start - kContext))
    client.connection.send(std::move(block), now);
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
