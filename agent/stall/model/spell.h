#pragma once

#include <string>

#include "base/fields.h"
#include "base/shares.h"
#include "base/time.h"

namespace whystall {

// A stretch in which one job stalled, or in which a finding appeared on the node.
struct Spell {
  Span span;
  Nanos unix_start = 0;
  std::string job;  // empty for a finding
  double lost_seconds = 0;
  std::string cause;  // or the finding's kind
  std::string reason;
  std::string subject;
  std::string text;
  std::optional<UserId> user;        // of the job
  std::optional<std::string> realm;  // see frame/owner.h; without it, no owner can be told
  std::optional<bool> names_others;  // in its subject or its text

  // Findings are the node's, which counts as a user of its own.
  Claimant claimant() const { return {user.value_or(UINT32_MAX), job}; }
  bool is_stall() const { return !job.empty(); }
  const std::string& name() const { return reason.empty() ? cause : reason; }
};
FIELDS(Spell, 8, Stored<&T::span>, Stored<&T::unix_start>, Stored<&T::job>,
       Stored<&T::lost_seconds>, Stored<&T::cause>, Stored<&T::reason>, Stored<&T::subject>,
       Stored<&T::text>, Stored<&T::user>, Stored<&T::realm>, Stored<&T::names_others>)

// A spell that the agent saved.
struct Incident {
  std::string file;
  std::uint64_t bytes = 0;
  Spell spell;
};
FIELDS(Incident, 3, Stored<&T::file>, Stored<&T::bytes>, Stored<&T::spell>)

}  // namespace whystall
