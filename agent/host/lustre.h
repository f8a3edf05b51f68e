// A Lustre client's own files about its targets, as 2.12 to 2.17 write them. Reading one takes a
// lock of the client's, and so can hang.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/result.h"
#include "frame/parallel.h"
#include "host/directories.h"
#include "host/tcp_connections.h"

namespace whystall {

// The file `import`: how the connection to a target stands.
struct LustreImport {
  std::string state;
  std::string server;       // while it is out of service, whichever is being tried
  std::string all_servers;  // "A or B"
  std::optional<std::uint64_t> servers_limit;
  bool is_deactivated = false;  // by an operator, so that calls fail at once
  std::uint64_t generation = 0;
  std::uint64_t in_flight = 0;  // with the calls that wait for the connection to come back
  std::uint64_t timeouts = 0;
  Nanos since_reply = 0;  // whole seconds

  bool is_in_service() const { return state == "FULL" || state == "IDLE"; }
};

// The file `stats`: running totals.
struct LustreStats {
  TimedCalls all;
  LustreTransfers reads;
  LustreTransfers writes;
  TimedCalls housekeeping;  // which no job waits for
};

// The file `rpc_stats`.
struct LustreQueue {
  std::uint64_t queued_pages = 0;               // to be read
  std::map<std::uint64_t, std::uint64_t> sent;  // calls, by how many were in flight with each
};

// Each is empty if the text is not of a known form.
std::optional<LustreImport> parse_lustre_import(std::string_view text);
std::optional<LustreStats> parse_lustre_stats(std::string_view text);
LustreQueue parse_lustre_queue(std::string_view text);

// The filesystem's name in a mount's source, such as 10.0.0.1@tcp:/scratch/directory.
std::string lustre_name_in(std::string_view source);

// Reads one filesystem's targets again and again.
class LustreReader {
 public:
  using Client = LustreClient;

  static constexpr std::size_t kMostTargets = 4096;
  static constexpr std::size_t kTargetsKeptApart = 32;

  LustreReader(HostDirectories directories, std::string name)
      : directories_(std::move(directories)), name_(std::move(name)) {}

  // What has changed since the last call. The first has nothing.
  LustreClient read(Nanos now, Nanos unix_now);

  // What the last call could not see.
  const Result<>& complete() const { return complete_; }

 private:
  struct Totals {
    LustreImport import;
    std::optional<LustreStats> stats;
    LustreQueue queue;
    std::string server;  // the last that served it
  };
  struct Files;

  void read_target(const Files& files, LustreClient& client);
  void read_calls(const Files& files, Totals& totals);

  HostDirectories directories_;
  std::string name_;
  std::map<std::string, Totals> totals_;  // by directory
  TcpConnections connections_;
  Nanos read_at_ = 0;
  Nanos unix_read_at_ = 0;
  Result<> complete_;
};

}  // namespace whystall
