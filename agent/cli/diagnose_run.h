#pragma once

#include "cli/source.h"
#include "stall/model/overview.h"

namespace whystall {

// What to make on the way to a report.
struct Byproducts {
  std::optional<std::string> recording;
  std::optional<std::string> perfetto;
  bool charts = false;
  bool stops_with_recording = false;  // if that fails, nothing is left to do
};

struct DiagnoseRun {
  Overview overview;
  std::string host;
  Result<> ending;  // a report is worth having even if a file or the agent failed
};

// Takes all the frames of a source, and judges them.
Result<DiagnoseRun> run_diagnosis(Source& source, const Byproducts& wanted);

}  // namespace whystall
