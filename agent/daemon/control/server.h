// The agent's side of the control socket. It runs between the agent's ticks, and never waits.
//
// A client sends one request. It gets back what a recording holds: a header, the frames of the
// history that it needs, and then a frame for each tick, until it shuts its side. The client does
// its own analysis, so it reaches the same verdict as a replay.
//
// An operator gets the whole node's frames. Anyone else is an owner, and gets only what has passed
// through daemon/control/relays.h.
//
// No client is trusted. Only the passing of messages is left to the agent's loop, and that has a
// small share of its time. The places, the searches and the early ticks are shared among users.
#pragma once

#include <map>

#include "base/allowance.h"
#include "collect/sampler.h"
#include "daemon/control/callers.h"
#include "daemon/control/connection.h"
#include "daemon/control/relays.h"
#include "daemon/control/saved_incidents.h"
#include "daemon/control/searches.h"
#include "daemon/control/socket.h"
#include "store/history.h"

namespace whystall {

class ControlServer {
 public:
  using Summarize = std::function<Result<std::vector<JobSummary>>(const std::string& job,
                                                                  const std::optional<Owner>&)>;

  static Result<ControlServer> open(const Settings& settings);
  // The history must outlive all calls of serve() and after_tick().
  void answer_from(const History& history, Summarize summarize) {
    history_ = &history;
    summarize_ = std::move(summarize);
  }
  void reconfigure(const Settings& settings);

  // Readable when serve() has something to do.
  int descriptor() const { return events_.get(); }
  // Until then, serve() has had its share of the time.
  Nanos rests_until() const { return serving_.next_use(); }
  void serve(Sampler& sampler);

  // Whether a client has just come or is leaving. Its window should begin and end now, and not at
  // the next regular tick.
  bool wants_tick() const;
  // Charges a tick that comes early to the users who wanted it.
  void note_early_tick();
  void after_tick(const Result<SharedBlock>& frame, Sampler& sampler);

 private:
  struct Client {
    Connection connection;
    Caller caller;
    Nanos came = 0;
    std::optional<Request> awaiting_search;
    std::optional<Request> request;
    std::optional<SavedIncidents::Answer> awaiting_disk;
    bool has_header = false;
    bool is_answered = false;  // though its last blocks may still be in its relay
  };

  ControlServer(ControlSocket socket, Descriptor events, Searches searches, Relays relays,
                const Settings& settings);

  void accept_callers(Nanos now, Sampler& sampler);
  bool make_room_for(const Caller& caller, Sampler& sampler);
  Result<> take(const Block& block, Client& client, Sampler& sampler);
  Result<> take_in(Request request, Client& client, Sampler& sampler);
  Result<> summarize(const SummaryRequest& request, Client& client);
  void send(Client& client, SharedBlock block, Nanos now);
  void pass_on_answers(Client& client, Nanos now);
  void take_searches(Sampler& sampler);
  void forget(ClientId id, Sampler& sampler);
  bool wants_tick(const Client& client) const;
  void begin(Client& client, Nanos now, const Sampler& sampler);
  void flush_and_sweep(Sampler& sampler);

  ControlSocket socket_;
  Descriptor events_;
  Searches searches_;
  Relays relays_;
  Reception reception_;
  SavedIncidents incidents_;
  RecordingHeader header_;
  std::string state_directory_;
  const History* history_ = nullptr;
  Allowance serving_;
  Nanos charged_to_owners_ = 0;
  std::map<uid_t, Allowance> early_ticks_;
  Summarize summarize_;
  std::map<ClientId, Client> clients_;  // by descriptor
};

}  // namespace whystall
