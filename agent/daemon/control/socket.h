// The agent's Unix socket, from both ends.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/result.h"
#include "config/settings.h"

namespace whystall {

// Listens, and removes the socket at the end.
class ControlSocket {
 public:
  static Result<ControlSocket> open(const ControlSettings& settings);
  ControlSocket(ControlSocket&&) = default;
  ControlSocket& operator=(ControlSocket&&) = delete;
  ~ControlSocket();

  int descriptor() const { return listener_.get(); }
  Result<> open_to(const ControlSettings& settings);
  // Whether the process that connected is root's, our own user's, or of a member of the group.
  bool is_operator(int connection) const;
  bool serves_owners() const { return serves_owners_; }

 private:
  ControlSocket() = default;

  std::string path_;
  std::optional<gid_t> group_;
  bool serves_owners_ = false;
  Descriptor lock_;
  Descriptor listener_;
};

Result<std::optional<gid_t>> group_named(const std::string& name);

// As we number it; 0 if it is outside our PID namespace.
Pid client_pid(int connection);
uid_t client_user(int connection);

Failure not_admitted();

// No descriptor if no agent listens there.
Result<Descriptor> connect_to_agent(const std::string& path);

}  // namespace whystall
