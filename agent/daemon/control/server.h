// The agent's side of the control socket. It runs between the agent's ticks, and never waits.
//
// A client sends one request. It gets back what a recording holds: a header, the frames of the
// history that it needs, and then a frame for each tick, until it shuts its side. The client does
// its own analysis, so it reaches the same verdict as a replay.
//
// No client is trusted. Only the passing of messages is left to the agent's loop, and that has a
// small share of its time. The places, the searches and the early ticks are shared among users.
#pragma once

#include <map>

#include "base/allowance.h"
#include "collect/sampler.h"
#include "daemon/control/connection.h"
#include "daemon/control/searches.h"
#include "daemon/control/socket.h"
#include "store/history.h"

namespace whystall {

class ControlServer {
 public:
  using Summarize = std::function<Result<JobSummary>(const std::string& job)>;

  static Result<ControlServer> open(const Settings& settings);
  void answer_with(Summarize summarize) { summarize_ = std::move(summarize); }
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
  void after_tick(const Result<SharedBlock>& frame, const History& history, Sampler& sampler);

 private:
  struct Client {
    Connection connection;
    uid_t user = 0;
    Nanos came = 0;
    std::optional<Request> awaiting_search;
    std::optional<Request> request;
    bool has_header = false;
  };

  ControlServer(ControlSocket socket, Descriptor events, Searches searches, RecordingHeader header);

  void accept_callers(Nanos now, Sampler& sampler);
  bool make_room_for(uid_t user, Sampler& sampler);
  Result<> take(const Block& block, Client& client, Sampler& sampler);
  Result<> take_in(Request request, Client& client, Sampler& sampler);
  void take_searches(Sampler& sampler);
  void forget(ClientId id, Sampler& sampler);
  bool wants_tick(const Client& client) const;
  void begin(Client& client, Nanos now, const History& history, const Sampler& sampler) const;
  void flush_and_sweep(Sampler& sampler);

  ControlSocket socket_;
  Descriptor events_;
  Searches searches_;
  RecordingHeader header_;
  Allowance serving_;
  std::map<uid_t, Allowance> early_ticks_;
  Summarize summarize_;
  std::map<ClientId, Client> clients_;  // by descriptor
};

}  // namespace whystall
