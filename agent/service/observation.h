#pragma once

#include <functional>

#include "config/settings.h"
#include "model/frame.h"
#include "service/pacer.h"

namespace whystall {

struct ObservationHooks {
  std::function<Result<>()> on_start = [] { return Result<>(); };  // once the watch has begun
  std::function<void(Nanos elapsed)> on_progress = [](Nanos) {};
  std::function<void(Frame)> on_frame;
  std::function<std::map<PeerId, Endpoint>()> peers_to_probe = [] {
    return std::map<PeerId, Endpoint>();
  };
};

// Samples the selected jobs, or else the discovered ones, until the time is up or the pacer stops.
Result<> observe(const Settings& settings, Nanos duration, const Pacer& pacer,
                 const ObservationHooks& hooks);

}  // namespace whystall
