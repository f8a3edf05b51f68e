// What the program needs of gRPC. Only grpc/ implements it, so the rest builds without that
// library.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gnmi/config.h"

namespace whystall::gnmi {

struct Status {
  int code = 0;      // gRPC's
  std::string text;  // may be the switch's own words, so it is never shown
};

// One Subscribe call, which is cancelled when this is destroyed.
class Stream {
 public:
  virtual ~Stream() = default;

  // Asks for one more message, unless that is done. Until then, flow control holds the switch back.
  virtual void read_next() = 0;
  virtual std::optional<Status> ending() const = 0;
};

class Connection {
 public:
  using Receiver = std::function<void(std::string_view message)>;

  virtual ~Connection() = default;
  virtual std::unique_ptr<Stream> subscribe(const std::string& request, Receiver receiver) = 0;
};

class Transport {
 public:
  virtual ~Transport() = default;

  virtual std::unique_ptr<Connection> connect(const SwitchConfig& config,
                                              const Credentials& credentials) = 0;
  // Receivers are called from here alone.
  virtual void run_until(Nanos deadline) = 0;
};

}  // namespace whystall::gnmi
