#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "frame/ids.h"
#include "frame/selection.h"
#include "stall/model/reason.h"
#include "stall/model/spell.h"

namespace whystall {

// Describes the frames that follow it, in a recording or on the agent's socket.
struct RecordingHeader {
  std::string host;
  std::string version;
  double threshold = kDefaultThreshold;
  Span focus = kAllTime;      // what a report covers; the frames around it are context
  std::vector<Pid> selected;  // what the agent found for a command's selection
  std::optional<Spell> spell;
  std::optional<bool> has_digests;
  std::optional<Meaning> meaning;  // of that selection
};
FIELDS(RecordingHeader, 6, Stored<&T::host>, Stored<&T::version>, Stored<&T::threshold>,
       Stored<&T::focus>, Stored<&T::selected>, Stored<&T::spell>, Stored<&T::has_digests>,
       Stored<&T::meaning>)

}  // namespace whystall
