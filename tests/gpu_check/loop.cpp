#include "loop.h"

#include "base/numbers.h"
#include "base/text.h"

namespace gpu_check {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, entered, left, cpu, period, copy, kernels, bytes)

LoopLog LoopLog::of(const Process& loop) {
  LoopLog log;
  const std::string text = loop.output();
  for (const std::string_view line : whystall::split(text, "\n")) {
    // A library may print too, and the last line may be half written.
    const Json object = Json::parse(line, nullptr, false);
    if (object.contains("entered")) {
      log.steps.push_back(object.get<Step>());
    } else if (object.is_object()) {
      log.facts.update(object);
    }
  }
  return log;
}

Figures Figures::of(const std::vector<Step>& steps, Window window) {
  using whystall::ratio;
  Step total;
  double waited = 0, count = 0;
  for (const Step& step : steps) {
    waited += window.overlap({step.entered, step.left});
    if (step.left < window.start || step.left > window.end) continue;
    ++count;
    total.period += step.period;
    total.copy += step.copy;
    total.kernels += step.kernels;
    total.bytes += step.bytes;
  }
  return {.waiting = ratio(waited, window.seconds()),
          .copying = ratio(total.copy, total.period),
          .idle = 1 - ratio(total.kernels, total.period),
          .step_seconds = ratio(total.period, count),
          .steps = count,
          .bytes = total.bytes};
}

}  // namespace gpu_check
