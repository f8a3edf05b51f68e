#include "base/program/supervisor.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include "base/text.h"

namespace whystall {
namespace {

// systemd advises two. Beats are sent only when the program makes progress, so four leave room for
// a late tick.
constexpr int kBeatsPerWatchdog = 4;

}  // namespace

Supervisor::Supervisor() {
  const char* path = std::getenv("NOTIFY_SOCKET");
  if (!path) return;
  path_ = path;
  if (path_.empty() || path_.size() >= sizeof(sockaddr_un::sun_path)) return;
  if (path_[0] == '@') path_[0] = '\0';
  socket_ = Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (const char* microseconds = std::getenv("WATCHDOG_USEC"))
    beat_ =
        Nanos{parse_number<std::uint32_t>(microseconds).value_or(~0U)} * 1000 / kBeatsPerWatchdog;
}

void Supervisor::note_progress(Nanos now) {
  if (!std::exchange(is_ready_, true)) send("READY=1");
  if (beat_ == 0 || now < next_beat_) return;
  next_beat_ = now + beat_;
  send("WATCHDOG=1");
}

void Supervisor::note_status(std::string_view text) const { send("STATUS=" + printable(text)); }

void Supervisor::send(std::string_view message) const {
  if (!socket_) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(path_, address.sun_path);
  ::sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path_.size()));
}

}  // namespace whystall
