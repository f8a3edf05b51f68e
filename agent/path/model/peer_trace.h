#pragma once

#include <string>

#include "frame/remote.h"
#include "path/model/path.h"

namespace whystall {

// The path to a peer that a verdict blamed the network for.
struct PeerTrace {
  Endpoint peer;
  PathReport path;       // judged
  std::string obstacle;  // why there is none
};

}  // namespace whystall
