// Recordings made from a Play, and what the product reads from them.
#pragma once

#include "feed/replay.h"
#include "stall/report/chart_series.h"
#include "support/play.h"

namespace whystall {

inline std::vector<Block> blocks_of(const Play& play, int seconds) {
  std::vector<Block> blocks{pack(RecordingHeader{.host = "node1"})};
  FramePacker packer;
  for (int second = 0; second <= seconds; ++second)
    blocks.push_back(packer.pack(play.frame(second)).value());
  blocks.push_back(Block::pack(BlockKind::end));
  return blocks;
}

inline std::string file_of(const std::vector<Block>& blocks) {
  std::string bytes = signature();
  for (const Block& block : blocks) bytes += block.bytes;
  return bytes;
}

inline std::string sample_recording(const std::string& name) {
  return SOURCE_DIR "/tests/data/recordings-v1/" + name + ".wsr";
}

struct Replayed {
  Overview overview;
  std::vector<ThreadTrack> tracks;
};

inline Result<Replayed> replay_file(const std::string& path, const Selection& selection = {}) {
  auto recording = Recording::open(path);
  if (!recording) return Failure(recording.error());
  ChartSeries chart_series;
  std::vector<ThreadTrack> tracks;
  Diagnosis diagnosis({recording->header().threshold, recording->header().focus, true,
                       [&](const Period& tick, bool is_covered) {
                         chart_series.add(tick);
                         if (is_covered)
                           tracks.insert(tracks.end(), tick.tracks.begin(), tick.tracks.end());
                       }});
  const ObservationHooks hooks{.on_header = [](const RecordingHeader&) { return Result<>(); },
                               .on_digest = [&](const Period& digest) { diagnosis.add(digest); },
                               .on_frame = [&](Frame frame) { diagnosis.add(std::move(frame)); }};
  return replay(*recording, selection, {}, hooks).map([&] {
    Report report = diagnosis.finish();
    const Period& window = diagnosis.window();
    return Replayed{{std::move(report), window.span, latencies_in(window), chart_series.moments()},
                    tracks};
  });
}

// A trainer that is starved by a slow mount in these seconds, and in no others.
inline Play stalling_in(int seconds, const std::function<bool(int second)>& is_stalled) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(kWorker, kTrainer, "pt_data_worker", true);
  Play::each_step(seconds, [&](int t) {
    const int busy = is_stalled(t / 1000) ? 20 : 99;
    play.run(kTrainer, t, t + busy);
    play.wait(kTrainer, t + busy, t + 100, ended_by(kWorker));
    play.wait(kWorker, t, t + 100, on_file(WaitKind::read, kRemote));
  });
  return play;
}

}  // namespace whystall
