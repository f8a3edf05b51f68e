// A loop prints one JSON object a line. Those with "entered" are steps, and the rest are facts
// about it, among which "ready" says that it has warmed up and "skip" why it cannot run here.
#pragma once

#include <nlohmann/json.hpp>

#include "process.h"

namespace gpu_check {

using Json = nlohmann::json;

// In Unix seconds.
struct Window {
  double start = 0;
  double end = 0;

  double seconds() const { return end - start; }
  double overlap(Window other) const {
    return std::max(std::min(end, other.end) - std::max(start, other.start), 0.0);
  }
};

struct Step {
  // When the loop asked for its batch and got it, and the CPU time that it used meanwhile.
  double entered = 0, left = 0, cpu = 0;
  // Seconds by CUDA's events: from the end of the last step's kernels to the end of this one's,
  // and the parts of that which went on copies and on kernels.
  double period = 0, copy = 0, kernels = 0;
  double bytes = 0;  // copied to the GPU
};

struct LoopLog {
  Json facts = Json::object();
  std::vector<Step> steps;

  static LoopLog of(const Process& loop);
};

// What a loop's own clock and CUDA's events say of a window. The first three are shares of it.
struct Figures {
  double waiting = 0;
  double copying = 0;
  double idle = 0;
  double step_seconds = 0;
  double steps = 0;
  double bytes = 0;

  static Figures of(const std::vector<Step>& steps, Window window);

  // The GPU is also idle while the loop runs its own code, which is no loss to data.
  double lost() const { return std::min(idle, waiting + copying); }
  // What a step would take with its data on the GPU already.
  double resident_step() const { return step_seconds * (1 - lost()); }
};

}  // namespace gpu_check
