#include "cluster/queries/fix_words.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "stall/fixes/fixes.h"

namespace whystall {
namespace {

// {0} is the present value, and {1} the new one.
constexpr std::pair<std::string_view, std::string_view> kWordsOfSettings[] = {
    {"cpus", "give it {1} CPUs in place of {0}"},
    {"cpu_bind", "unbind it, so that it has {1} CPUs in place of {0}"},
    {"cpu_quota", "raise its CPU quota from {0} to {1} cores"},
    {"io_limit", "raise its I/O limit from {0} to {1} a second"},
    {"memory_limit", "raise its memory limit from {0} to {1}"},
    {"shared_memory", "give it a /dev/shm of {1}"},
    {"cpu_affinity", "let its workers use {1} CPUs in place of {0}"},
    {"other_processes", "move the other processes off its CPUs"},
    {"other_disk_users", "move the other users off its disk"},
    {"data_location", "copy the data to a local disk, or to a faster one"},
    {"epoch_length", "let the dataset run on from one epoch into the next"},
    {"checkpoint_interval", "save {1} times less often"},
    {"async_checkpoint", "save in the background"},
    {"blocking_call", "make the call that blocks less often, or from another thread"},
    {"gil", "move the threads that hold the GIL into processes"},
    {"garbage_collection", "call gc.freeze() after start-up, or collect less often"},
    {"lock", "let its workers read without sharing a lock"},
    {"backoff", "find why the server refuses its requests, since it sleeps between retries"},
    {"name_lookup", "keep connections open, or cache the answers of DNS"},
    {"loss", "find where packets are lost with whystall path"},
    {"queueing", "find the full queue with whystall path"},
};

std::string change_in_words(const NodeFix& fix) {
  const auto shown = [&](const std::string& value) {
    const auto bytes = parse_number<double>(value);
    return bytes && fix.setting.find("memory") != std::string::npos ? format_bytes(*bytes) : value;
  };
  for (const auto& [setting, words] : kWordsOfSettings) {
    if (setting == fix.setting)
      return fmt::format(fmt::runtime(words), shown(fix.from), shown(fix.to));
  }
  if (fix.setting == cause_name::hang || reason_named(fix.setting)) return {};
  if (fix.to.empty()) return "raise " + fix.setting;
  return fmt::format("set {} {}to {}", fix.setting,
                     fix.from.empty() ? "" : "from " + fix.from + " ", fix.to);
}

}  // namespace

std::string fix_in_words(const NodeFix& fix, const std::string& workers) {
  std::string text = change_in_words(fix);
  if (text.empty()) return fix.request.empty() ? "" : "ask for " + fix.request;
  if (!fix.request.empty()) text += ", with " + fix.request;
  if (!workers.empty()) text += ", and " + workers + " workers";
  return text + gain_phrase({.speedup = fix.speedup});
}

}  // namespace whystall
