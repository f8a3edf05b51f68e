// Frames from a live run give that run's report again, with no kernel.
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "analysis/diagnosis.h"
#include "base/files.h"
#include "support/capture.h"
#include "view/json.h"

namespace whystall {
namespace {

std::string replay(const Capture& capture) {
  Diagnosis diagnosis;
  for (const Frame& frame : capture.frames) diagnosis.add(frame);
  return report_json(diagnosis.finish(0.1));
}

// The kernel tests name a fresh capture here.
TEST(Replay, GivesTheLiveReport) {
  const char* fresh = std::getenv("WHYSTALL_CAPTURE");
  const Capture capture =
      decode_capture(read_file(fresh ? fresh : SOURCE_DIR "/tests/data/io_limit.json").value());
  const std::string replayed = replay(capture);
  if (fresh) {
    EXPECT_EQ(replayed, capture.report);
  }

  // The stored one outlives changes of wording, so only its findings are compared.
  const auto live = nlohmann::json::parse(capture.report).at("jobs").at(0);
  const auto again = nlohmann::json::parse(replayed).at("jobs").at(0);
  EXPECT_EQ(again["verdict"]["reason"], "io_limit");
  EXPECT_EQ(again["verdict"]["subject"], live["verdict"]["subject"]);
  EXPECT_EQ(again["pids"], live["pids"]);
  EXPECT_NEAR(again["stall_ratio"].get<double>(), live["stall_ratio"].get<double>(), 0.005);
}

}  // namespace
}  // namespace whystall
