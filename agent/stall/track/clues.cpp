#include "stall/track/clues.h"

namespace whystall {
namespace {

struct ClueRow {
  Clue clue;
  std::string_view file;
  std::string_view functions;
};

// clang-format off
constexpr ClueRow kClueRows[] = {
    {Clue::callback, "", "on_train_batch_start on_train_batch_begin on_train_batch_end"},
    {Clue::callback, "", "on_batch_begin on_batch_end on_step_begin on_step_end on_substep_end"},
    {Clue::callback, "", "on_train_epoch_start on_train_epoch_end on_epoch_begin on_epoch_end"},
    {Clue::callback, "", "on_before_backward on_after_backward on_before_optimizer_step"},
    {Clue::callback, "", "on_before_zero_grad on_pre_optimizer_step on_optimizer_step"},
    {Clue::callback, "", "on_validation_batch_start on_validation_batch_end on_log log_metrics"},

    {Clue::starts_epoch, "torch/utils/data/dataloader.py", "__iter__ _reset"},
    {Clue::starts_epoch, "torchdata/stateful_dataloader/stateful_dataloader.py", "__iter__"},
    {Clue::starts_epoch, "tensorflow/python/data/ops/dataset_ops.py", "__iter__"},

    {Clue::hands_off, "/multiprocessing/queues.py", "get put"},
    {Clue::hands_off, "/multiprocessing/connection.py", "recv send recv_bytes send_bytes"},
    {Clue::carries, "/multiprocessing/queues.py", "_feed"},
    {Clue::carries, "/multiprocessing/resource_sharer.py", "_serve"},
    {Clue::carries, "torch/utils/data/_utils/pin_memory.py", "_pin_memory_loop"},

    {Clue::queue, "/threading.py", "wait wait_for join _wait_for_tstate_lock"},
    {Clue::queue, "/queue.py", ""},
    {Clue::queue, "/selectors.py", ""},
    {Clue::queue, "/subprocess.py", ""},
    {Clue::queue, "/concurrent/", ""},
    {Clue::queue, "/multiprocessing/", ""},
    {Clue::lock_wrapper, "/multiprocessing/synchronize.py", "__enter__"},
    {Clue::polls_lock, "/filelock/", "acquire"},
    {Clue::polls_lock, "/fasteners/", "acquire"},
    {Clue::polls_lock, "/portalocker/", "acquire"},
    {Clue::looks_up_name, "/socket.py", "getaddrinfo getfqdn"},

    {Clue::makes_own_batch, "torch/utils/data/_utils/fetch.py", "fetch"},
    {Clue::iterable_dataset, "/datasets/iterable_dataset.py", ""},
    {Clue::iterable_dataset, "/webdataset/", ""},
    {Clue::data_loader, "torch/utils/data/dataloader.py", ""},
    {Clue::hugging_face_trainer, "transformers/trainer.py", ""},
    {Clue::tf_data, "tensorflow/python/data/", ""},
    {Clue::tf_data, "tensorflow/python/eager/execute.py", ""},  // as Keras takes its batches
    {Clue::ray_data, "ray/data/", ""},
    {Clue::keras_dataset, "keras/src/trainers/data_adapters/py_dataset_adapter.py", ""},
    {Clue::torchdata, "torchdata/", ""},
    {Clue::grain, "grain/_src/", ""},
    {Clue::dali, "nvidia/dali/", ""},
};
// clang-format on

}  // namespace

Clues clues_in(const Function& function) {
  Clues clues;
  for (const ClueRow& row : kClueRows) {
    const PhaseRule rule{Phase::none, row.file, row.functions};
    if (rule.matches_file(function.file) && rule.matches_function(function.name) &&
        (row.clue != Clue::callback || function.is_users())) {
      clues.add(row.clue);
    }
  }
  return clues;
}

}  // namespace whystall
