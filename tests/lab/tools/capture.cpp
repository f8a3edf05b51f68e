// Diagnoses a process as `whystall diagnose` does, and prints the frames with the report.
//
//   capture PID DURATION
#include <iostream>

#include "analysis/diagnosis.h"
#include "base/units.h"
#include "service/observation.h"
#include "support/capture.h"
#include "view/json.h"

using namespace whystall;

int main(int count, char** arguments) {
  const auto pid = parse_pid(count == 3 ? arguments[1] : "");
  const auto duration = parse_duration(count == 3 ? arguments[2] : "", kSecond, 60 * kSecond);
  const auto pacer = Pacer::create();
  if (!pid || !duration || !pacer) {
    std::cerr << "usage: capture PID DURATION\n";
    return 2;
  }
  Settings settings;
  settings.selection.pids = {*pid};
  Capture capture;
  Diagnosis diagnosis;
  const auto keep = [&](const Frame& frame) {
    capture.frames.push_back(frame);
    diagnosis.add(frame);
  };
  const auto wanted = [&] { return diagnosis.peers_to_probe(settings.threshold); };
  if (const auto outcome =
          observe(settings, *duration, *pacer, {.on_frame = keep, .peers_to_probe = wanted});
      !outcome) {
    std::cerr << outcome.error().what << "\n";
    return 1;
  }
  capture.report = report_json(diagnosis.finish(settings.threshold));
  std::cout << encode_capture(capture);
}
