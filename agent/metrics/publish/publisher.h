#pragma once

#include "base/program/supervisor.h"
#include "base/signals.h"
#include "http/server.h"
#include "metrics/publish/otlp_push.h"
#include "metrics/publish/plan.h"
#include "metrics/publish/routes.h"

namespace whystall {

// What a program that is left on shows to the outside: its routes, its OTLP export, and its state
// to systemd. It hears SIGHUP, so make it before any thread is started.
class Publisher {
 public:
  static Result<std::unique_ptr<Publisher>> start(const PublisherPlan& plan);
  Publisher(const Publisher&) = delete;
  ~Publisher() { supervisor_.note_stopping(); }

  OtlpPush& otlp() { return otlp_; }
  // The first call makes the program ready, and later ones keep it healthy.
  void update(Nanos now, const std::function<void(SeriesStore&)>& change);

  // Whether SIGHUP has come since the last call.
  bool take_hangup() { return hangups_.take(); }
  void tell_of_reload(const Result<>& outcome);
  // A failure changes nothing. The listening address stays as it is.
  Result<> reconfigure(const PublisherPlan& plan);

 private:
  explicit Publisher(Signals hangups) : hangups_(std::move(hangups)), otlp_(routes_) {}

  void note_reload(bool succeeded);

  Signals hangups_;
  Supervisor supervisor_;
  Nanos trim_due_ = 0;
  Routes routes_;
  OtlpPush otlp_;
  std::unique_ptr<HttpServer> server_;
};

void warn_of_restart(const std::string& key);

}  // namespace whystall
