// A model of a training loop and its loader, which can be replayed with one thing changed.
//
// Workers make the batches in turn, and run ahead as far as their queues allow. The trainer takes
// them in order. All share the CPUs, so each runs slower the more of the others want one.
#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace whystall {

// Times are seconds for each batch.
struct Pipeline {
  struct Work {
    double cpu = 0;
    double wait = 0;

    double total() const { return cpu + wait; }
  };

  Work step;                  // all that the trainer does with a batch
  Work make;                  // the mean
  std::vector<double> sizes;  // of successive batches, over the mean; empty if they are alike
  std::size_t workers = 0;    // with none, the trainer makes the batches
  std::size_t prefetch = 2;   // for each worker

  double cpus = 1;
  double quota = std::numeric_limits<double>::infinity();  // in cores
  double other_cpu = 0;                                    // that the rest of the job uses
  double shortest = 0;                                     // that a limit or a full link allows

  std::size_t epoch = 0;   // batches after which the queues start empty; 0 for never
  double epoch_pause = 0;  // for each epoch
  double saving = 0;

  double all_cpu() const { return step.cpu + make.cpu + other_cpu; }
};

double seconds_for_batch(const Pipeline& pipeline);

}  // namespace whystall
