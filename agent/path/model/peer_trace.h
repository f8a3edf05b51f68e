#pragma once

#include <string>

#include "base/fields.h"
#include "frame/remote.h"
#include "path/model/path.h"

namespace whystall {

// The path to a peer that a verdict blamed the network for.
struct PeerTrace {
  Endpoint peer;
  PathReport path;       // judged
  std::string obstacle;  // why the trace failed, if it did
};
FIELDS(PeerTrace, 3, Stored<&T::peer>, Stored<&T::path>, Stored<&T::obstacle>)

}  // namespace whystall
