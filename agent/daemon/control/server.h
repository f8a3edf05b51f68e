// The agent's side of the control socket. It runs between the agent's ticks, and never waits.
//
// A client sends one request. It gets back what a recording holds: a header, the frames of the
// history that it needs, and then a frame for each tick, until it shuts its side. The client does
// its own analysis, so it reaches the same verdict as a replay.
#pragma once

#include <map>

#include "collect/sampler.h"
#include "daemon/control/connection.h"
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
  void serve(Sampler& sampler);

  // Whether a client has just come or is leaving. Its window should begin and end now, and not at
  // the next regular tick.
  bool wants_tick() const;
  void after_tick(const Result<SharedBlock>& frame, const History& history, Sampler& sampler);

 private:
  struct Client {
    Connection connection;
    std::optional<Request> request;
    bool has_header = false;
  };

  ControlServer(ControlSocket socket, Descriptor events, RecordingHeader header)
      : socket_(std::move(socket)), events_(std::move(events)), header_(std::move(header)) {}

  void accept_callers(Nanos now);
  Result<> take(const Block& block, Client& client, Sampler& sampler) const;
  void begin(Client& client, Nanos now, const History& history, const Sampler& sampler) const;
  void flush_and_sweep(Sampler& sampler);

  ControlSocket socket_;
  Descriptor events_;
  RecordingHeader header_;
  Summarize summarize_;
  std::map<ClientId, Client> clients_;  // by descriptor
};

}  // namespace whystall
