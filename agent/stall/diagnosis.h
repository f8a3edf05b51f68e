#pragma once

#include <functional>

#include "stall/analyzer.h"
#include "stall/model/reason.h"
#include "stall/model/report.h"
#include "stall/needs.h"
#include "stall/report/spells.h"

namespace whystall {

// A diagnosis's hindsight, and how much is read on either side of the stretch that it judges. It
// can be long because the answer is not needed before the end, so only memory limits it.
inline constexpr Nanos kContext = 15 * kSecond;

struct DiagnosisPlan {
  double threshold = kDefaultThreshold;
  Span focus = kAllTime;
  bool with_tracks = false;
  // Is called with every tick once it is settled, and with whether the report covers it.
  std::function<void(const Period&, bool is_covered)> on_tick = [](const Period&, bool) {};
};

// One report over the ticks that reach into the focus.
class Diagnosis {
 public:
  explicit Diagnosis(DiagnosisPlan plan = {});

  void add(Frame frame) { append(analyzer_.add(std::move(frame))); }
  void add(const Period& digest);
  Needs needs() const;
  Report finish();

  const Period& window() const { return window_; }

 private:
  void append(const std::vector<Period>& ticks);
  void add_to_parts(const Period& tick);
  void keep_worst(const std::vector<Spell>& more);

  DiagnosisPlan plan_;
  Analyzer analyzer_;
  SpellFinder finder_;
  Period window_;
  std::map<std::string, Period> parts_;  // see make_report()
  std::set<std::string> running_;        // in the latest tick
  std::vector<Spell> spells_;
};

}  // namespace whystall
