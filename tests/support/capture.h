// Frames from a live run, with the report that the run gave, as JSON.
#pragma once

#include <string>
#include <vector>

#include "model/frame.h"

namespace whystall {

struct Capture {
  std::vector<Frame> frames;
  std::string report;
};

std::string encode_capture(const Capture& capture);
Capture decode_capture(const std::string& text);

}  // namespace whystall
