#pragma once

#include "analysis/analyzer.h"
#include "analysis/needs.h"
#include "analysis/reporting.h"

namespace whystall {

// One report over all the frames that it is given.
class Diagnosis {
 public:
  void add(Frame frame) { append(analyzer_.add(std::move(frame))); }

  std::map<PeerId, Endpoint> peers_to_probe(double threshold) const {
    return whystall::peers_to_probe(analyzer_.preview(), threshold);
  }

  Report finish(double threshold) {
    append(analyzer_.finish());
    return make_report(window_, threshold);
  }

 private:
  void append(const std::vector<Period>& periods) {
    for (const Period& period : periods) window_.append(period);
  }

  // Nobody needs the answer before the end, so hindsight is limited only by memory.
  Analyzer analyzer_{15 * kSecond};
  Period window_;
};

}  // namespace whystall
