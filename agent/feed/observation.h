#pragma once

#include <functional>

#include "config/settings.h"
#include "feed/pacer.h"
#include "frame/frame.h"
#include "stall/needs.h"
#include "store/recording_header.h"

namespace whystall {

// Often enough for a progress bar or a screen to look alive.
inline constexpr Nanos kProgressInterval = 250 * kMillisecond;

// Frames reach a command through these, whether they come from the kernel, the agent or a file.
struct ObservationHooks {
  std::function<Result<>(const RecordingHeader&)> on_header;       // first of all
  std::function<Result<>()> on_start = [] { return Result<>(); };  // once the watch has begun
  std::function<bool(Nanos elapsed)> on_progress = [](Nanos) { return true; };  // false ends it
  std::function<void(const Period&)> on_digest;  // of the time before the frames, if that is kept
  std::function<void(Frame)> on_frame;
  std::function<Needs()> needs = [] { return Needs(); };
};

// For frames that are sampled here.
RecordingHeader header_for(const Settings& settings);

// Samples the selected jobs, or else the discovered ones, until the time is up or the pacer stops.
Result<> observe(const Settings& settings, Nanos duration, const Pacer& pacer,
                 const ObservationHooks& hooks);

}  // namespace whystall
