#pragma once

#include "cli/source.h"
#include "stall/model/overview.h"

namespace whystall {

// What to make on the way to a report.
struct Byproducts {
  std::optional<std::string> recording;
  std::optional<std::string> perfetto;
  bool charts = false;
  bool stops_with_recording = false;  // end the run if the recording fails
};

struct DiagnoseRun {
  Overview overview;
  std::string host;
  // A failure of a file or of the agent. It is kept apart, since the report is still worth
  // printing.
  Result<> ending;
};

// Takes all the frames of a source, and judges them.
Result<DiagnoseRun> run_diagnosis(Source& source, const Byproducts& wanted);

}  // namespace whystall
