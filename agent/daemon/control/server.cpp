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
// The other places are kept for operators.
constexpr std::size_t kMostOwners = 12;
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

Error places_are_taken(const Caller& caller) {
  if (caller.owner)
    return {ErrorKind::failed, "the agent serves as many commands as it can", "try again later"};
  return {ErrorKind::failed, fmt::format("the agent serves {} commands already", kMostClients),
          "end one, or pass --no-agent"};
}

Error place_is_lost() {
  return {ErrorKind::failed,
          "the agent has given this command's place to another user, who had fewer",
          "run fewer at once, or pass --no-agent"};
}

void begin_serving(ClientId id, const Caller& caller, const Request& request, Sampler& sampler) {
  sampler.clients().add(id, {request.last == 0, request.may_trace_cuda, !request.may_probe},
                        request.selection.empty(),
                        caller.owner ? std::optional(caller.user) : std::nullopt);
}

SharedBlock end_block() { return std::make_shared<const Block>(Block::pack(BlockKind::end)); }

}  // namespace

ControlServer::ControlServer(ControlSocket socket, Descriptor events, Searches searches,
                             Relays relays, const Settings& settings)
    : socket_(std::move(socket)),
      events_(std::move(events)),
      searches_(std::move(searches)),
      relays_(std::move(relays)),
      header_(header_for(settings)),
      state_directory_(settings.recorder.state_directory),
      serving_(kSavedForServing) {}

Result<ControlServer> ControlServer::open(const Settings& settings) {
  auto socket = ControlSocket::open(settings.control);
  if (!socket) return Failure(socket.error());
  auto searches = Searches::start(settings);
  if (!searches) return Failure(searches.error());
  auto relays = Relays::start();
  if (!relays) return Failure(relays.error());
  Descriptor events(::epoll_create1(EPOLL_CLOEXEC));
  for (const int source : {socket->descriptor(), searches->descriptor(), relays->descriptor()}) {
    if (!events || !listen_for(events.get(), source, EPOLLIN))
      return fail_errno("watch " + settings.control.socket, errno);
  }
  return ControlServer(std::move(*socket), std::move(events), std::move(*searches),
                       std::move(*relays), settings);
}

// When all places are taken, the user who has the most gives up the newest, unless that would leave
// them with fewer than the newcomer. An owner takes no operator's place.
bool ControlServer::make_room_for(const Caller& caller, Sampler& sampler) {
  std::map<uid_t, int> held;
  std::size_t owners = 0;
  for (const auto& [id, client] : clients_) {
    if (client.caller.owner || !caller.owner) ++held[client.caller.user];
    if (client.caller.owner) ++owners;
  }
  if (clients_.size() < kMostClients && (!caller.owner || owners < kMostOwners)) return true;
  const auto weakest = std::ranges::max_element(clients_, {}, [&](const auto& entry) {
    return std::pair(value_in(held, entry.second.caller.user), entry.second.came);
  });
  if (value_in(held, weakest->second.caller.user) <= value_in(held, caller.user) + 1) return false;
  weakest->second.connection.send_last(pack(place_is_lost()), monotonic_now());
  weakest->second.connection.flush();
  forget(weakest->first, sampler);
  clients_.erase(weakest);
  return true;
}

void ControlServer::accept_callers(Nanos now, Sampler& sampler) {
  for (int round = 0; round < kMostCallersAtOnce; ++round) {
    Descriptor link(::accept4(socket_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!link) return;
    const int id = link.get();
    Connection connection(std::move(link), now);
    std::vector<Caller> served;
    served.reserve(clients_.size());
    for (const auto& [other, client] : clients_) served.push_back(client.caller);
    const auto caller = reception_.admit(id, socket_, sampler, served);
    if (!caller) {
      connection.send_last(pack(caller.error()), now);
    } else if (!make_room_for(*caller, sampler)) {
      connection.send_last(pack(places_are_taken(*caller)), now);
    } else if (listen_for(events_.get(), id, EPOLLIN | EPOLLOUT | EPOLLET)) {
      clients_.emplace(id, Client{std::move(connection), *caller, monotonic_now()});
      continue;
    }
    connection.flush();
  }
}

Result<> ControlServer::take(const Block& block, Client& client, Sampler& sampler) {
  if (block.kind == BlockKind::summary_request) {
    return of_request(unpack<SummaryRequest>(block)).and_then([&](const SummaryRequest& request) {
      return summarize(request, client);
    });
  }
  if (block.kind == BlockKind::incident_request) {
    return of_request(unpack<IncidentRequest>(block))
        .and_then([&](IncidentRequest&& request) {
          return incidents_.read(state_directory_, std::move(request), client.caller.owner,
                                 relays_.bell());
        })
        .map([&](SavedIncidents::Answer&& answer) { client.awaiting_disk = std::move(answer); });
  }
  return of_request(unpack<Request>(block)).and_then([&](Request&& request) {
    return take_in(std::move(request), client, sampler);
  });
}

Result<> ControlServer::summarize(const SummaryRequest& request, Client& client) {
  const Nanos work_before = thread_cpu_time();
  const auto answer = summarize_(request.job, client.caller.owner);
  // An owner's work delays that owner, and not the epilog of someone else's job.
  if (client.caller.owner) {
    const Nanos work = thread_cpu_time() - work_before;
    reception_.charge(*client.caller.owner, work);
    charged_to_owners_ += work;
  }
  return answer.map([&](const auto& summaries) {
    const Nanos now = monotonic_now();
    for (const JobSummary& summary : summaries)
      client.connection.send(std::make_shared<const Block>(pack(summary)), now);
    client.connection.send_last(Block::pack(BlockKind::end), now);
  });
}

Result<> ControlServer::take_in(Request request, Client& client, Sampler& sampler) {
  const ClientId id = client.connection.descriptor();
  const std::optional<Owner>& owner = client.caller.owner;
  Selection& selection = request.selection;
  if (!selection.pids.empty() && request.own_pid != client_pid(id)) {
    return fail(ErrorKind::unsupported, "the agent numbers processes in another PID namespace",
                "select by --job or --cgroup, or run this on the host");
  }
  if (auto able = sampler.check_can_serve_clients(); !able) return able;
  if (owner && selection.empty() && request.own_job) selection.jobs = {*request.own_job};
  if (selection.empty()) {
    begin_serving(id, client.caller, client.request.emplace(std::move(request)), sampler);
    return {};
  }
  Searches::Order order{.user = client.caller.user, .owner = owner};
  if (owner) order.owners_watched = sampler.watched_of(*owner);
  if (request.last > 0) {
    auto names = exact_names_among(history_->jobs_since(monotonic_now() - request.last), owner,
                                   selection.jobs);
    if (!names) return Failure(names.error());
    selection.jobs = std::move(*names);
    order.among = owner ? order.owners_watched : sampler.watched();
  }
  order.selection = selection;
  searches_.add(id, std::move(order));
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
      Request& request = client.request.emplace(std::move(*client.awaiting_search));
      client.awaiting_search.reset();
      request.selection.jobs = std::move(found->jobs);
      begin_serving(id, client.caller, request, sampler);
    }
    sampler.clients().add_processes(id, std::move(found->processes));
  }
}

// All that tells of the node goes this way.
void ControlServer::send(Client& client, SharedBlock block, Nanos now) {
  const bool is_last = block->kind == BlockKind::end;
  client.is_answered |= is_last;
  if (client.caller.owner)
    return relays_.push(client.connection.descriptor(), *client.caller.owner, std::move(block));
  is_last ? client.connection.send_last(*block, now)
          : client.connection.send(std::move(block), now);
}

void ControlServer::pass_on_answers(Client& client, Nanos now) {
  Connection& connection = client.connection;
  const auto take_read = [](auto& read) { return std::exchange(read, std::nullopt); };
  if (const auto read =
          client.awaiting_disk ? client.awaiting_disk->with(take_read) : std::nullopt) {
    client.awaiting_disk.reset();
    if (!*read) return connection.send_last(pack(read->error()), now);
    for (const SharedBlock& block : **read) send(client, block, now);
  }
  connection.flush();
  if (!client.caller.owner || !connection.has_sent_all()) return;
  const auto relayed = relays_.take(connection.descriptor());
  if (!relayed) return connection.send_last(pack(relayed.error()), now);
  for (const SharedBlock& block : *relayed)
    block->kind == BlockKind::end ? connection.send_last(*block, now) : connection.send(block, now);
}

void ControlServer::forget(ClientId id, Sampler& sampler) {
  searches_.remove(id);
  relays_.remove(id);
  sampler.clients().remove(id);
}

void ControlServer::reconfigure(const Settings& settings) {
  header_ = header_for(settings);
  state_directory_ = settings.recorder.state_directory;
  if (const auto opened = socket_.open_to(settings.control); !opened)
    spdlog::warn("{}", printable(opened.error().what));
  for (auto& [id, client] : clients_) {
    const bool may_stay = client.caller.owner ? socket_.serves_owners() : socket_.is_operator(id);
    if (!may_stay && !client.connection.has_said_all())
      client.connection.send_last(pack(not_admitted().value()), monotonic_now());
  }
}

void ControlServer::serve(Sampler& sampler) {
  const Nanos work_before = thread_cpu_time();
  // There are few enough to look at them all, so the events only need clearing.
  std::array<epoll_event, kMostClients + 3> events;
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
  const Nanos work = thread_cpu_time() - work_before - std::exchange(charged_to_owners_, 0);
  serving_.spend(kRestPerServing * work, now);
}

void ControlServer::flush_and_sweep(Sampler& sampler) {
  take_searches(sampler);
  relays_.silence_bell();
  const Nanos now = monotonic_now();
  for (auto it = clients_.begin(); it != clients_.end();) {
    Connection& connection = it->second.connection;
    if (!connection.has_said_all()) pass_on_answers(it->second, now);
    connection.flush();
    const bool is_over =
        connection.is_over(now) || (it->second.awaiting_search && connection.is_leaving());
    if (is_over || connection.has_said_all()) forget(it->first, sampler);
    if (it->second.is_answered) sampler.clients().remove(it->first);
    it = is_over ? clients_.erase(it) : std::next(it);
  }
}

bool ControlServer::wants_tick(const Client& client) const {
  const Allowance* allowance = find_in(early_ticks_, client.caller.user);
  return client.request && !client.is_answered && !client.connection.has_said_all() &&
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
    if (wants_tick(client)) users.insert(client.caller.user);
  }
  for (const uid_t user : users)
    early_ticks_.try_emplace(user, kSavedForEarlyTicks).first->second.spend(kRestPerEarlyTick, now);
}

void ControlServer::begin(Client& client, Nanos now, const Sampler& sampler) {
  RecordingHeader header = header_;
  header.focus.start = std::max<Nanos>(now - client.request->last, 0);
  Meaning& meaning = header.meaning.emplace();
  meaning.started = sampler.clients().family_of(client.connection.descriptor());
  for (const auto& [pid, started] : meaning.started) header.selected.push_back(pid);
  meaning.jobs = client.request->selection.jobs;
  if (client.request->last > 0 && !client.caller.owner)
    meaning.users = history_->latest_users(client.request->selection.jobs);
  std::vector<SharedBlock> past = history_->since(header.focus.start, kContext);
  if (!past.empty() && !past[0]->is_frame()) header.has_digests = true;
  client.connection.send(std::make_shared<const Block>(pack(header)), now);
  for (SharedBlock& block : past) send(client, std::move(block), now);
  client.has_header = true;
}

void ControlServer::after_tick(const Result<SharedBlock>& frame, Sampler& sampler) {
  const Nanos now = frame ? (*frame)->time : monotonic_now();
  for (auto& [id, client] : clients_) {
    Connection& connection = client.connection;
    if (!client.request || client.is_answered || connection.has_said_all()) continue;
    const bool is_last = client.has_header ? connection.is_leaving() : client.request->last > 0;
    if (!frame) {
      connection.send_last(pack(frame.error()), now);
    } else if (client.has_header) {
      send(client, *frame, now);
    } else {
      begin(client, now, sampler);
    }
    if (is_last) send(client, end_block(), now);
  }
  flush_and_sweep(sampler);
}

}  // namespace whystall
