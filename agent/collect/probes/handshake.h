// One probe: half a TCP handshake. The peer's kernel answers it, however busy the server is, and it
// passes the same firewalls as the job's own traffic.
#pragma once

#include "base/descriptor.h"
#include "base/result.h"
#include "frame/remote.h"

namespace whystall {

// Sends the SYN from the calling thread's namespace. The socket turns writable at the answer. Close
// it at once: the peer then gets a reset in place of the last ACK, so its server sees nothing.
Result<Descriptor> send_syn(const Endpoint& peer);

// As the kernel timed it, so our own wait for a CPU is not in it.
Result<Nanos> round_trip_of(const Descriptor& answered);

}  // namespace whystall
