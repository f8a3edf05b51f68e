#include <set>

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "frame/arithmetic.h"
#include "host/lustre.h"

namespace whystall {
namespace {

constexpr std::uint16_t kLnetPort = 988;
constexpr std::size_t kLargestLustreFile = 1 << 16;
// The client counts whole seconds, so one could be a moment.
constexpr Nanos kLongWithoutReply = 2 * kSecond;

std::string lustre_text(const std::string& path) {
  return read_file(path, kLargestLustreFile).value_or("");
}

std::uint64_t sent_from_depth(const LustreQueue& queue, std::uint64_t depth) {
  std::uint64_t sent = 0;
  for (auto it = queue.sent.lower_bound(depth); it != queue.sent.end(); ++it) sent += it->second;
  return sent;
}

// The file `state` lists the latest changes as " - [ UNIX_TIME, STATE ]".
bool lists_eviction_since(std::string_view text, Nanos unix_time) {
  return std::ranges::any_of(split(text, "\n"), [&](std::string_view line) {
    const auto words = split(line, " -[,]");
    return words.size() == 2 && words[1] == "EVICTED" &&
           parse_number<std::int64_t>(words[0]) >= unix_time / kSecond;
  });
}

// That of the servers' identifiers, but for two cases. On AWS they say TCP, while the data comes
// over EFA. Behind a router they name a network that this node is not on.
LustreNetwork network_to(LustreNetwork of_servers, const HostDirectories& directories) {
  const std::string interfaces = lustre_text(directories.sys + "/kernel/debug/lnet/nis");
  std::set<LustreNetwork> own;
  for (const std::string_view word : split(interfaces)) own.insert(network_of(word));
  if (own.contains(LustreNetwork::efa)) return LustreNetwork::efa;
  return own.empty() || own.contains(of_servers) ? of_servers : *own.rbegin();
}

TimedCalls untimed_rest(const LustreStats& stats) {
  TimedCalls other = stats.all;
  fields::subtract(other, stats.reads.calls);
  fields::subtract(other, stats.writes.calls);
  fields::subtract(other, stats.housekeeping);
  return other;
}

}  // namespace

struct LustreReader::Files {
  const HostDirectories& directories;
  std::string_view kind;  // "osc" or "mdc"
  std::string directory;  // such as scratch-OST0003-osc-ffff8881d2c6e000

  std::string target() const { return directory.substr(0, directory.rfind(kind) - 1); }
  bool is_mdt() const { return kind == "mdc"; }

  Result<std::string> in_debugfs(std::string_view file) const {
    return read_file(
        fmt::format("{}/kernel/debug/lustre/{}/{}/{}", directories.sys, kind, directory, file),
        kLargestLustreFile);
  }

  // These were in procfs until 2.16.
  std::string moved(std::string_view file) const {
    const auto text = in_debugfs(file);
    return text ? *text
                : lustre_text(fmt::format("{}/fs/lustre/{}/{}/{}", directories.proc, kind,
                                          directory, file));
  }

  std::uint64_t setting(std::string_view file) const {
    const std::string text =
        lustre_text(fmt::format("{}/fs/lustre/{}/{}/{}", directories.sys, kind, directory, file));
    return parse_number<std::uint64_t>(trimmed(text)).value_or(0);
  }

  // An open takes one of the fewer places for calls that modify.
  std::uint64_t limit() const {
    const std::uint64_t all = setting("max_rpcs_in_flight");
    return is_mdt() ? std::min(all, setting("max_mod_rpcs_in_flight")) : all;
  }

  Failure unknown_form(std::string_view file) const {
    return fail(ErrorKind::unsupported,
                fmt::format("Lustre's file '{}' of {} is of no known form", file, target()),
                "none; the versions 2.12 to 2.17 are known");
  }
};

void LustreReader::read_calls(const Files& files, Totals& totals) {
  const auto text = files.in_debugfs("stats");
  totals.stats = text ? parse_lustre_stats(*text) : std::nullopt;
  totals.queue = parse_lustre_queue(files.moved("rpc_stats"));
  if (text && !totals.stats) complete_ = files.unknown_form("stats");
  if (!text) {
    complete_ = fail(ErrorKind::unsupported, text.error().what,
                     "mount debugfs at /sys/kernel/debug; a kernel in lockdown refuses it");
  }
}

void LustreReader::read_target(const Files& files, LustreClient& client) {
  const std::string text = files.moved("import");
  const auto import = parse_lustre_import(text);
  if (!import) {
    Totals unused;
    complete_ = files.unknown_form("import");
    if (text.empty()) read_calls(files, unused);  // which says why
    totals_.erase(files.directory);
    return;
  }
  const auto [entry, is_new] = totals_.try_emplace(files.directory);
  Totals& totals = entry->second;
  const Totals before = totals;
  totals.import = *import;
  if (import->is_in_service()) totals.server = import->server;
  client.network = std::max(client.network, network_of(import->server));
  // Most of a large filesystem's targets are idle, and their statistics are dear to read.
  if (!totals.stats || import->since_reply <= client.covered + kSecond) read_calls(files, totals);
  if (is_new || import->is_deactivated) return;

  LustreTarget change{.server = totals.server.empty() ? import->all_servers : totals.server,
                      .holds_metadata = files.is_mdt()};
  if (totals.stats && before.stats) {
    change.reads = totals.stats->reads;
    change.writes = totals.stats->writes;
    change.other = untimed_rest(*totals.stats);
    change.reads_since_mounting = files.is_mdt() ? change.other : change.reads.calls;
    fields::subtract(change.reads, before.stats->reads);
    fields::subtract(change.writes, before.stats->writes);
    fields::subtract(change.other, untimed_rest(*before.stats));
  }
  change.timeouts = import->timeouts;
  fields::subtract(change.timeouts, before.import.timeouts);
  change.was_evicted =
      import->state == "EVICTED" || (import->generation != before.import.generation &&
                                     lists_eviction_since(files.moved("state"), unix_read_at_));
  // A target that has been down for months has its own attempt to connect in flight, and no more.
  const auto waiting = [](const LustreImport& one) {
    return one.in_flight - (one.state == "CONNECTING" && one.in_flight > 0 ? 1 : 0);
  };
  if (waiting(*import) > 0 && waiting(before.import) > 0 &&
      (!import->is_in_service() || import->since_reply >= kLongWithoutReply)) {
    change.unanswered = client.covered;
    change.unanswered_calls = waiting(*import);
    if (!import->is_in_service()) change.outage = import->state;
  }
  if (change.time() == 0 && change.unanswered == 0 && !change.was_evicted) return;

  change.limit = files.limit();
  if (files.is_mdt()) change.servers_limit = import->servers_limit;
  change.queued_pages = totals.queue.queued_pages;
  change.sent_at_limit = sent_from_depth(totals.queue, change.limit);
  fields::subtract(change.sent_at_limit, sent_from_depth(before.queue, change.limit));
  // A filesystem that is mounted twice has each target twice.
  const auto [known, is_first] = client.targets.try_emplace(files.target(), change);
  if (!is_first) fields::add(known->second, change);
}

LustreClient LustreReader::read(Nanos now, Nanos unix_now) {
  LustreClient client{.name = name_, .covered = read_at_ > 0 ? now - read_at_ : 0};
  complete_ = {};
  std::size_t count = 0;
  for (const auto& [kind, letters] : {std::pair("mdc", "-MDT"), std::pair("osc", "-OST")}) {
    for (const DirectoryEntry& entry : list_directory(directories_.sys + "/fs/lustre/" + kind)) {
      if (entry.name.starts_with(name_ + letters) && ++count <= kMostTargets)
        read_target({directories_, kind, entry.name}, client);
    }
  }
  if (count == 0) {
    complete_ = fail(ErrorKind::unsupported,
                     fmt::format("{}/fs/lustre has no target of '{}'", directories_.sys, name_),
                     "check --path.sysfs");
  } else if (count > kMostTargets) {
    complete_ =
        fail(ErrorKind::unsupported,
             fmt::format("only {} of the {} targets of '{}' are read", kMostTargets, count, name_),
             "none");
  }
  client.keep_busiest(kTargetsKeptApart);
  client.network = network_to(client.network, directories_);
  if (client.network <= LustreNetwork::tcp) client.connections = connections_.read(kLnetPort);
  read_at_ = now;
  unix_read_at_ = unix_now;
  return client;
}

}  // namespace whystall
