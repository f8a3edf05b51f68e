#include <csignal>

#include "base/program/process.h"
#include "gnmi/command_line.h"
#include "gnmi/grpc/grpc_transport.h"

int main(int count, char** arguments) {
  using namespace whystall;
  std::signal(SIGPIPE, SIG_IGN);
  run_and_exit("whystall-gnmi", [&] {
    return gnmi::run_command_line({arguments, static_cast<std::size_t>(count)},
                                  gnmi::make_grpc_transport)
        .map([] { return 0; });
  });
}
