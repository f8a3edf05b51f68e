#pragma once

#include <string>

#include "base/descriptor.h"
#include "base/time.h"

namespace whystall {

// Tells systemd how the program is, by the protocol of sd_notify(3). Without systemd it does
// nothing.
class Supervisor {
 public:
  Supervisor();

  // The first call says that the program is ready, and later ones feed the watchdog.
  void note_progress(Nanos now);
  void note_status(std::string_view text) const;
  void note_stopping() const { send("STOPPING=1"); }

 private:
  void send(std::string_view message) const;

  std::string path_;
  Descriptor socket_;
  Nanos beat_ = 0;  // 0 if there is no watchdog
  Nanos next_beat_ = 0;
  bool is_ready_ = false;
};

}  // namespace whystall
