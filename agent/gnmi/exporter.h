#pragma once

#include "gnmi/transport.h"

namespace whystall::gnmi {

using MakeTransport = std::unique_ptr<Transport> (*)();

// It is copied to a thread that may outlive the exporter, so it must own what it uses.
using ReadConfig = LimitedRead<Config>::Read;

// Serves the switches' series until SIGINT or SIGTERM. On SIGHUP it takes over what `read_again`
// returns.
Result<> run_exporter(Config config, const ReadConfig& read_again, MakeTransport make_transport);

}  // namespace whystall::gnmi
