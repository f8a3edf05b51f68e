#include "path/probe/pending.h"

namespace whystall {

std::optional<ProbeOutcome> PendingProbes::answer(const Reply& reply, Nanos now) {
  auto found = reply.serial ? entries_.find(*reply.serial) : entries_.end();
  for (auto it = entries_.begin(); !reply.serial && it != entries_.end(); ++it) {
    if (it->second.flow != reply.flow || (reply.digest && it->second.digest != *reply.digest)) {
      continue;
    }
    if (found != entries_.end()) return std::nullopt;
    found = it;
  }
  if (found == entries_.end() || found->second.flow != reply.flow) return std::nullopt;
  const Entry probe = found->second;
  entries_.erase(found);

  // The kernel's stamps leave out our own wait for a CPU, so they are preferred. They are on the
  // wall clock, which can step, so an impossible value falls back to our own timing.
  const Nanos at_most = now - probe.sent_at;
  const Nanos stamped = reply.unix_time - probe.unix_time;
  return ProbeOutcome{probe.sent_at,     probe.flow,
                      probe.ttl,         reply.answer,
                      reply.from.text(), stamped > 0 && stamped <= at_most ? stamped : at_most,
                      reply.refusal};
}

std::vector<ProbeOutcome> PendingProbes::give_up_on_those_before(Nanos time) {
  std::vector<ProbeOutcome> lost;
  std::erase_if(entries_, [&](const auto& entry) {
    const Entry& probe = entry.second;
    if (probe.sent_at < time) lost.push_back({probe.sent_at, probe.flow, probe.ttl});
    return probe.sent_at < time;
  });
  return lost;
}

}  // namespace whystall
