// A recording, from its bytes through the analysis to every view.
#include <sys/mman.h>

#include <filesystem>
#include <set>

#include "base/files.h"
#include "fuzz/open_blocks.h"
#include "stall/report/follow_up.h"
#include "stall/view/flames.h"
#include "stall/view/json.h"
#include "stall/view/page.h"
#include "stall/view/perfetto.h"
#include "stall/view/report_text.h"
#include "stall/view/top/screen.h"
#include "support/recordings.h"

namespace whystall::fuzz {
namespace {

void show_everywhere(const Replayed& replayed) {
  const Overview& overview = replayed.overview;
  require_plain(report_text(overview.report, {}));
  require_plain(report_json(overview.report));
  require_plain(folded_stacks(overview.report));
  require_plain(top_update(overview, "", {}));
  require(report_page(overview, "").find('\033') == std::string::npos, "a page has no escape");
  if (!overview.moments.empty())
    require_plain(PerfettoTrace().events_of(overview.moments.back(), replayed.tracks));
  for (std::size_t page = 0; page < kTopPages.size(); ++page) {
    TopState state{.page = static_cast<TopPage>(page)};
    if (!overview.report.jobs.empty()) state.job = overview.report.jobs[0].identity.id;
    constexpr std::size_t kRows = 30;
    require(top_screen(overview, state, "", kRows, {}).size() == kRows, "top fills its screen");
  }
}

bool run_recording(std::string_view input) {
  const Descriptor file(::memfd_create("recording", MFD_CLOEXEC));
  require(write_all(file.get(), stream_from(input), "").has_value(), "the input can be saved");
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  // The length decides whether the frames go through the filter of jobs.
  const Selection everyone{.cgroups = {"/"}};
  auto replayed = replay_file(path, input.size() % 4 == 0 ? everyone : Selection());
  if (!replayed) {
    require(replayed.error().kind == ErrorKind::bad_input, "a refusal blames the file");
    return false;
  }
  const auto recording = Recording::open(path);
  for (const PeerTrace& trace : recording->traces()) add_trace(trace, replayed->overview.report);
  show_everywhere(*replayed);
  return true;
}

// A run takes time in proportion to the frames, so only the first few are kept.
std::string start_of(const std::string& path) {
  constexpr std::size_t kEnoughBytes = 24 << 10;
  constexpr int kFewestFrames = 3;
  const std::string bytes = read_file(path).value();
  std::string seed;
  int frames = 0;
  for (std::string_view rest = std::string_view(bytes).substr(kSignatureSize); !rest.empty();) {
    const Block block =
        Block::from_bytes(std::string(rest.substr(0, Block::size_from(rest).value()))).value();
    rest.remove_prefix(block.bytes.size());
    if (block.is_frame() && ++frames > kFewestFrames && seed.size() > kEnoughBytes) continue;
    seed += opened(block) + std::string(kBetweenParts);
  }
  return seed;
}

std::vector<std::string> recording_seeds() {
  constexpr std::size_t kLargestSeed = 64 << 10;
  std::set<std::string> paths;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(SOURCE_DIR "/tests/data")) {
    if (entry.path().extension() == ".wsr") paths.insert(entry.path());
  }
  std::vector seeds{read_file(sample_recording("frozen_mount")).value()};
  for (const std::string& path : paths) {
    if (std::string seed = start_of(path); seed.size() <= kLargestSeed)
      seeds.push_back(std::move(seed));
  }
  return seeds;
}

}  // namespace

const Harness kRecording{"recording", run_recording, recording_seeds};

}  // namespace whystall::fuzz
