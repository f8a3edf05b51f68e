#pragma once

#include "bench.h"

namespace gpu_check {

inline constexpr std::array<std::string_view, 12> kCheckNames{
    "copies",          "pauses",      "driver_healthy", "driver_starved",
    "driver_pageable", "driver_sync", "torch_healthy",  "torch_starved",
    "torch_pageable",  "torch_sync",  "torch_compile",  "torch_cufile"};

// What the model takes the driver and NVML to do. These need no BPF. `driver` has the facts of
// `driver-loop identify`.
void check_assumptions(Bench& bench, const Json& driver);

// Trains through the driver, and with the first of these Pythons whose PyTorch has a GPU.
void check_trainings(Bench& bench, const std::vector<std::string>& pythons);

}  // namespace gpu_check
