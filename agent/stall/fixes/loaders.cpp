#include "stall/fixes/loaders.h"

#include <cmath>

#include "base/maps.h"
#include "stall/track/library_threads.h"

namespace whystall {
namespace {

constexpr LoaderWords kOwnLoader{"workers"};
constexpr LoaderWords kDataLoader{"num_workers", "prefetch_factor", "persistent_workers",
                                  "in_order"};
constexpr LoaderWords kTrainerLoader{"dataloader_num_workers", "dataloader_prefetch_factor",
                                     "dataloader_persistent_workers"};
constexpr LoaderWords kTfData{.workers = "num_parallel_calls",
                              .where = " in map() or interleave()"};

// The first that the trainer's stacks show decides.
constexpr std::pair<Clue, LoaderWords> kLibraries[] = {
    {Clue::data_loader, kDataLoader},
    {Clue::ray_data, {.workers = "concurrency", .where = " in the read or the map"}},
    {Clue::keras_dataset, {.workers = "workers", .where = " in the PyDataset"}},
    {Clue::tf_data, kTfData},
    {Clue::torchdata, {"num_workers"}},
    {Clue::grain, {"worker_count"}},
    {Clue::dali, {"num_threads"}},
};

bool mostly_waits_in(const Ledger& ledger, Clue clue) {
  Portion seconds;
  for (const auto& [clues, time] : ledger.input_by_clues)
    seconds += {clues.has(clue) ? time : 0, time};
  return seconds.value() > 0.5;
}

LoaderWords words_for(const RankPeriod& rank) {
  for (const auto& [clue, words] : kLibraries) {
    if (!mostly_waits_in(rank.ledger, clue)) continue;
    return clue == Clue::data_loader && mostly_waits_in(rank.ledger, Clue::hugging_face_trainer)
               ? kTrainerLoader
               : words;
  }
  if (rank.worker_name == kWorkerName) return kDataLoader;
  return rank.worker_name.starts_with("tf_") ? kTfData : kOwnLoader;
}

// A stalled loader keeps as many threads busy as it may. Its pool says nothing, being far larger.
std::optional<std::size_t> busy_at_once(const Ledger& ledger) {
  constexpr double kOffWhole = 0.3;
  const double busy = ratio(total_of(ledger.work), ledger.observed);
  if (std::round(busy) < 1 || std::abs(busy - std::round(busy)) > kOffWhole) return std::nullopt;
  return static_cast<std::size_t>(std::round(busy));
}

}  // namespace

bool makes_own_batches(const RankPeriod& rank) {
  const Ledger& ledger = rank.ledger;
  return mostly_waits_in(ledger, Clue::makes_own_batch) ||
         (2 * ledger.loading_itself > rank.stalled() && !mostly_waits_in(ledger, Clue::hands_off));
}

Loader loader_of(const RankPeriod& rank) {
  Loader loader{.words = words_for(rank),
                .may_need_shards = mostly_waits_in(rank.ledger, Clue::iterable_dataset)};
  if (makes_own_batches(rank)) {
    loader.workers = 0;
  } else if (2 * total_of(rank.stall_by_loader_size) > rank.stalled() ||
             rank.worker_name == kWorkerName) {
    loader.workers = rank.stall_by_loader_size.empty()
                         ? rank.workers
                         : largest_first(rank.stall_by_loader_size)[0].first;
  } else {
    loader.workers = busy_at_once(rank.ledger);
    loader.has_threads = true;
  }
  return loader;
}

}  // namespace whystall
