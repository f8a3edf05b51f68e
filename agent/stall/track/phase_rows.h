// The table of what a Python frame means: a phase, a file, and functions in that file.
//
// The file is matched by whole path components. "a/b.py" matches the end of a path, "a/" a folder
// anywhere in it, and "" any file. A leading "/" anchors it at site-packages or the standard
// library. The functions are separated by spaces, and "" is any. The first matching row decides.
//
// The outermost batch, loading, checkpoint or logging frame decides a stack. So no such row may
// match a frame that is on the stack while the model trains, and the root of a thread that only
// makes batches needs a loading row.
#pragma once

#include "frame/stacks.h"

namespace whystall {

// clang-format off
inline constexpr PhaseRule kPhaseRows[] = {
    // Python. A module's body is not the work of its library.
    {Phase::none, "", "<module>"},
    {Phase::importing, "<frozen importlib._bootstrap>", ""},
    {Phase::importing, "<frozen importlib._bootstrap_external>", ""},
    {Phase::importing, "/importlib/_bootstrap.py", ""},
    {Phase::importing, "/importlib/_bootstrap_external.py", ""},
    {Phase::logging, "/logging/__init__.py", "handle emit flush"},
    {Phase::logging, "/logging/handlers.py", "handle emit flush _monitor"},

    // PyTorch
    {Phase::batch, "torch/utils/data/dataloader.py", "__next__ __iter__ _shutdown_workers"},
    {Phase::loading, "torch/utils/data/_utils/worker.py", "_worker_loop"},
    {Phase::loading, "torch/utils/data/_utils/pin_memory.py", "_pin_memory_loop"},
    {Phase::loading, "torch/utils/data/_utils/fetch.py", "fetch"},
    {Phase::loading, "torch/utils/data/_utils/collate.py", ""},
    {Phase::checkpoint, "torch/serialization.py", "save"},
    {Phase::checkpoint, "torch/distributed/checkpoint/state_dict_saver.py", ""},
    {Phase::checkpoint, "torch/distributed/checkpoint/staging.py", ""},
    {Phase::checkpoint, "torch/distributed/checkpoint/_async_thread_executor.py", ""},
    {Phase::checkpoint, "torch/distributed/checkpoint/_async_process_executor.py", ""},
    {Phase::checkpoint, "torch/distributed/checkpoint/filesystem.py", "_write_files_from_queue"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "barrier monitored_barrier wait"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "all_reduce all_reduce_coalesced"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "all_gather all_gather_into_tensor"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "_all_gather_base all_gather_object"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "all_gather_coalesced gather_object"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "reduce_scatter reduce_scatter_tensor"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "_reduce_scatter_base reduce gather"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "all_to_all all_to_all_single"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "broadcast broadcast_object_list"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "scatter scatter_object_list"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "send recv batch_isend_irecv"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "send_object_list recv_object_list"},
    {Phase::ranks, "torch/distributed/distributed_c10d.py", "init_process_group new_group"},
    {Phase::ranks, "torch/distributed/_functional_collectives.py", "wait_tensor"},
    {Phase::ranks, "torch/distributed/fsdp/", "wait_for_unshard"},
    {Phase::ranks, "torch/nn/parallel/distributed.py", "_sync_buffers _sync_module_buffers"},
    {Phase::ranks, "torch/nn/parallel/distributed.py", "_distributed_broadcast_coalesced"},
    {Phase::ranks, "torch/nn/parallel/distributed.py", "_check_global_requires_backward_grad_sync"},
    {Phase::ranks, "torch/nn/parallel/distributed.py", "_match_all_reduce_for_bwd_pass"},
    {Phase::compute, "torch/nn/modules/module.py", "_call_impl _wrapped_call_impl"},
    {Phase::compute, "torch/nn/modules/module.py", "parameters named_parameters named_modules"},
    {Phase::compute, "torch/nn/functional.py", ""},
    {Phase::compute, "torch/nn/utils/clip_grad.py", ""},
    {Phase::compute, "torch/_tensor.py", "backward"},
    {Phase::compute, "torch/autograd/__init__.py", "backward grad"},
    {Phase::compute, "torch/autograd/function.py", "apply"},
    {Phase::compute, "torch/optim/", ""},
    {Phase::compute, "amp/grad_scaler.py", "scale unscale_ step update"},
    {Phase::compute, "torch/cuda/", "synchronize replay"},
    {Phase::compute, "torch/xpu/", "synchronize"},
    {Phase::compute, "torch/accelerator/", "synchronize"},
    // Not all of torch/_inductor, whose compile servers do not train.
    {Phase::compute, "torch/_dynamo/eval_frame.py", "compile_wrapper"},
    {Phase::compute, "torch/_dynamo/convert_frame.py", "_compile"},

    // torchdata
    {Phase::loading, "torchdata/nodes/", "_populate_queue _apply_udf _sort_worker"},
    {Phase::loading, "torchdata/nodes/pin_memory.py", "_pin_memory_loop"},
    {Phase::loading, "torchdata/stateful_dataloader/worker.py", "_worker_loop"},
    {Phase::batch, "torchdata/nodes/", "__next__ __iter__ next has_next reset"},
    {Phase::batch, "torchdata/stateful_dataloader/stateful_dataloader.py", "__next__ __iter__"},

    // torchtitan
    {Phase::batch, "torchtitan/", "batch_generator"},
    {Phase::checkpoint, "torchtitan/components/checkpointer/", "save maybe_wait_for_staging"},
    {Phase::checkpoint, "torchtitan/components/checkpointer/", "maybe_wait_for_saving"},
    {Phase::logging, "torchtitan/components/metrics.py", "log"},

    // Lightning, under both of its names. Its saves are all called save_checkpoint.
    {Phase::batch, "lightning/pytorch/loops/fetchers.py", "__next__ __iter__"},
    {Phase::batch, "pytorch_lightning/loops/fetchers.py", "__next__ __iter__"},
    {Phase::batch, "lightning/pytorch/utilities/combined_loader.py", "__next__ __iter__"},
    {Phase::batch, "pytorch_lightning/utilities/combined_loader.py", "__next__ __iter__"},
    {Phase::batch, "lightning/fabric/wrappers.py", "__iter__"},
    {Phase::batch, "lightning_fabric/wrappers.py", "__iter__"},
    {Phase::checkpoint, "lightning/pytorch/callbacks/model_checkpoint.py", "_remove_checkpoint"},
    {Phase::checkpoint, "pytorch_lightning/callbacks/model_checkpoint.py", "_remove_checkpoint"},
    {Phase::compute, "fabric/utilities/apply_func.py", "convert_tensors_to_scalars"},
    {Phase::compute, "lightning_fabric/utilities/apply_func.py", "convert_tensors_to_scalars"},
    {Phase::checkpoint, "lightning/fabric/fabric.py", "save"},
    {Phase::checkpoint, "lightning_fabric/fabric.py", "save"},
    {Phase::logging, "lightning/pytorch/loggers/", "log_metrics log_hyperparams save finalize"},
    {Phase::logging, "pytorch_lightning/loggers/", "log_metrics log_hyperparams save finalize"},
    {Phase::logging, "lightning/fabric/loggers/", "log_metrics log_hyperparams save finalize"},
    {Phase::logging, "lightning_fabric/loggers/", "log_metrics log_hyperparams save finalize"},

    // LitData
    {Phase::batch, "litdata/streaming/dataloader.py", "__iter__"},
    {Phase::loading, "litdata/streaming/dataset.py", "__iter__ __next__ __getitem__"},
    {Phase::loading, "litdata/streaming/combined.py", "__iter__ __next__"},
    {Phase::loading, "litdata/streaming/reader.py", "run"},

    // Hugging Face
    {Phase::batch, "accelerate/data_loader.py", "__iter__"},
    {Phase::loading, "transformers/data/data_collator.py", ""},
    {Phase::loading, "transformers/tokenization_utils_base.py", "__call__ encode pad"},
    {Phase::loading, "transformers/tokenization_utils_base.py", "apply_chat_template"},
    {Phase::loading, "transformers/image_processing_utils.py", "__call__ preprocess"},
    {Phase::loading, "transformers/processing_utils.py", "__call__"},
    {Phase::loading, "/datasets/iterable_dataset.py", "__iter__ iter"},
    {Phase::loading, "/datasets/arrow_dataset.py", "__iter__ iter __getitem__ __getitems__"},
    {Phase::checkpoint, "transformers/trainer.py", "save_model"},
    {Phase::checkpoint, "accelerate/accelerator.py", "save save_model save_state"},
    {Phase::checkpoint, "/safetensors/", "save save_file save_model"},
    {Phase::logging, "transformers/trainer.py", "log"},
    {Phase::logging, "accelerate/accelerator.py", "log"},
    {Phase::ranks, "accelerate/state.py", "wait_for_everyone"},
    {Phase::compute, "transformers/trainer.py", "training_step prediction_step"},
    {Phase::compute, "accelerate/accelerator.py", "backward clip_grad_norm_"},

    // webdataset. A pipeline is also what the trainer iterates, since WebLoader is one.
    {Phase::batch, "/webdataset/pipeline.py", "__iter__ iterator"},
    {Phase::none, "/webdataset/writer.py", ""},
    {Phase::loading, "/webdataset/", ""},

    // Ray Data and Ray Train
    {Phase::batch, "ray/data/iterator.py", "__iter__ _create_iterator _wrapped_iterator"},
    {Phase::batch, "ray/data/iterator.py", "make_generator"},
    {Phase::batch, "ray/data/_internal/block_batching/iter_batches.py", "__iter__ _iter_batches"},
    {Phase::batch, "ray/train/torch/train_loop_utils.py", "__next__ __iter__"},
    {Phase::loading, "ray/data/_internal/util.py", "_run_filling_worker _run_transforming_worker"},
    {Phase::loading, "ray/data/_internal/block_batching/util.py", "_run"},
    {Phase::loading, "ray/data/_internal/execution/streaming_executor.py", "run"},
    {Phase::loading, "ray/data/_internal/execution/operators/map_operator.py", "_map_task"},
    {Phase::loading, "ray/data/_internal/iterator/stream_split_iterator.py", "get start_epoch"},
    {Phase::checkpoint, "ray/train/", "persist_current_checkpoint _upload_checkpoint"},
    {Phase::ranks, "ray/train/collective/collectives.py", "barrier broadcast_from_rank_zero"},
    {Phase::ranks, "ray/train/", "_sync_checkpoint_dir_name_across_ranks"},

    // TensorFlow
    {Phase::batch, "tensorflow/python/data/ops/iterator_ops.py", "__next__ get_next"},
    {Phase::batch, "tensorflow/python/data/ops/iterator_ops.py", "get_next_as_optional"},
    {Phase::batch, "tensorflow/python/data/ops/dataset_ops.py", "__next__ __iter__"},
    {Phase::batch, "tensorflow/python/distribute/input_lib.py", "__next__ __iter__ get_next"},
    {Phase::loading, "tensorflow/python/data/ops/from_generator_op.py", "generator_py_func"},
    {Phase::checkpoint, "tensorflow/python/checkpoint/", "save write _write sync _async_save"},
    {Phase::checkpoint, "tensorflow/python/saved_model/save.py", "save"},
    {Phase::logging, "tensorflow/python/ops/summary_ops_v2.py", "write flush"},
    {Phase::compute, "tensorflow/python/eager/execute.py", "quick_execute"},
    {Phase::compute, "tensorflow/python/eager/backprop.py", "gradient"},
    {Phase::compute, "tensorflow/python/eager/context.py", "call_function async_wait"},
    {Phase::compute, "tensorflow/python/eager/polymorphic_function/", "__call__ call_flat"},
    {Phase::compute, "tensorflow/python/framework/ops.py", "_numpy"},

    // Keras
    {Phase::loading, "keras/src/trainers/data_adapters/py_dataset_adapter.py", "_run get_index"},
    {Phase::batch, "keras/src/trainers/epoch_iterator.py", "__next__ _enumerate_iterator"},
    {Phase::batch, "keras/src/trainers/data_adapters/", "get_numpy_iterator get_jax_iterator"},
    {Phase::batch, "keras/src/trainers/data_adapters/", "get_tf_iterator _get_iterator"},
    {Phase::batch, "keras/src/trainers/data_adapters/", "_finite_generator _infinite_generator"},
    {Phase::batch, "keras/src/trainers/data_adapters/", "_finite_enqueuer_generator"},
    {Phase::batch, "keras/src/trainers/data_adapters/", "_infinite_enqueuer_generator"},
    {Phase::batch, "keras/src/backend/jax/trainer.py", "_one_batch_ahead_iterator"},
    {Phase::batch, "keras/src/backend/jax/trainer.py", "_get_distributed_iterator"},
    {Phase::checkpoint, "keras/src/saving/saving_api.py", "save_model save_weights"},
    {Phase::checkpoint, "keras/src/callbacks/", "_save_model"},
    {Phase::logging, "keras/src/utils/io_utils.py", "print_msg"},
    {Phase::compute, "keras/src/backend/", "train_step test_step predict_step"},
    {Phase::compute, "keras/src/layers/layer.py", "__call__"},

    // JAX
    {Phase::checkpoint, "jax/experimental/array_serialization/", "serialize wait_until_finished"},
    {Phase::checkpoint, "jax/experimental/array_serialization/", "_thread_func"},
    {Phase::ranks, "jax/experimental/multihost_utils.py", "sync_global_devices process_allgather"},
    {Phase::ranks, "jax/experimental/multihost_utils.py", "broadcast_one_to_all"},
    {Phase::compute, "jax/_src/api.py", "block_until_ready device_get effects_barrier cache_miss"},
    {Phase::compute, "jax/_src/array.py", "block_until_ready _value"},
    {Phase::compute, "jax/_src/dispatch.py", "apply_primitive"},
    {Phase::compute, "jax/_src/pjit.py", "cache_miss _pjit_call_impl"},
    {Phase::compute, "jax/_src/stages.py", "__call__"},
    {Phase::compute, "jax/_src/interpreters/pxla.py", "__call__"},
    {Phase::compute, "jax/_src/compiler.py", "compile_or_get_cached"},

    // Grain
    {Phase::loading, "grain/_src/python/", "_put_iterator_elements_in_buffer"},
    {Phase::loading, "grain/_src/python/", "_put_dataset_elements_in_buffer _getitem __getitem__"},
    {Phase::loading, "grain/_src/python/", "_worker_loop _process_elements_in_grain_pool"},
    {Phase::batch, "grain/_src/python/", "__next__ __iter__"},

    // Orbax and Flax
    {Phase::batch, "flax/jax_utils.py", "prefetch_to_device"},
    {Phase::batch, "flax/training/prefetch_iterator.py", "__next__"},
    {Phase::loading, "flax/training/prefetch_iterator.py", "_prefetch_loop"},
    {Phase::checkpoint, "orbax/checkpoint/", "save save_async wait_until_finished"},
    {Phase::checkpoint, "orbax/checkpoint/", "save_pytree save_pytree_async"},
    {Phase::checkpoint, "orbax/checkpoint/", "save_checkpointables save_checkpointables_async"},
    {Phase::checkpoint, "orbax/checkpoint/", "_thread_func _finalize _target_setting_result"},
    {Phase::checkpoint, "orbax/checkpoint/", "serialize _background_serialize"},
    {Phase::checkpoint, "flax/training/checkpoints.py", "save_checkpoint_multiprocess"},
    {Phase::checkpoint, "flax/training/checkpoints.py", "save_main_ckpt_task wait_previous_save"},
    {Phase::ranks, "orbax/checkpoint/", "sync_global_processes"},

    // DALI
    {Phase::batch, "nvidia/dali/plugin/", "__next__ __iter__"},
    {Phase::loading, "nvidia/dali/_multiproc/worker.py", ""},

    // Mosaic Streaming and Composer
    {Phase::batch, "/streaming/base/dataloader.py", "__iter__"},
    {Phase::batch, "composer/trainer/trainer.py", "_iter_dataloader"},
    {Phase::loading, "/streaming/base/dataset.py", "_prepare_thread _ready_thread"},
    {Phase::loading, "/streaming/base/dataset.py", "__iter__ get_item prepare_shard"},
    {Phase::logging, "composer/loggers/logger.py", "log_metrics log_images log_table"},

    // Megatron. Its get_batch and save_checkpoint are among the conventional names.
    {Phase::batch, "megatron/core/rerun_state_machine.py", "__next__"},
    {Phase::checkpoint, "megatron/training/training.py", "save_checkpoint_and_time"},
    {Phase::checkpoint, "megatron/core/dist_checkpointing/", "save async_loop"},
    {Phase::checkpoint, "megatron/core/dist_checkpointing/strategies/filesystem_async.py", ""},
    {Phase::ranks, "megatron/core/pipeline_parallel/p2p_communication.py", "_communicate"},
    {Phase::ranks, "megatron/core/distributed/", "finish_grad_sync finish_param_sync"},
    {Phase::compute, "megatron/core/pipeline_parallel/schedules.py", "backward_step"},

    // DeepSpeed
    {Phase::batch, "deepspeed/runtime/dataloader.py", "__next__"},
    {Phase::batch, "deepspeed/runtime/pipe/engine.py", "_next_batch"},
    {Phase::checkpoint, "deepspeed/runtime/engine.py", "save_16bit_model"},
    {Phase::logging, "deepspeed/monitor/monitor.py", "write_events"},
    {Phase::ranks, "deepspeed/comm/comm.py", "barrier monitored_barrier send recv gather scatter"},
    {Phase::ranks, "deepspeed/comm/comm.py", "all_reduce all_reduce_coalesced reduce broadcast"},
    {Phase::ranks, "deepspeed/comm/comm.py", "all_gather all_gather_into_tensor all_to_all"},
    {Phase::ranks, "deepspeed/comm/comm.py", "all_to_all_single reduce_scatter"},
    {Phase::ranks, "deepspeed/comm/comm.py", "reduce_scatter_tensor"},
    {Phase::ranks, "deepspeed/runtime/pipe/p2p.py", "send recv wait send_obj recv_obj"},
    {Phase::compute, "deepspeed/runtime/engine.py", "forward backward step"},

    // Horovod
    {Phase::ranks, "horovod/torch/mpi_ops.py", "synchronize barrier join"},

    // Decoding and reading samples
    {Phase::loading, "PIL/Image.py", "open load convert resize crop rotate transpose thumbnail"},
    {Phase::loading, "PIL/ImageFile.py", "load"},
    {Phase::loading, "torchvision/datasets/", ""},
    {Phase::loading, "torchvision/transforms/", ""},
    {Phase::loading, "torchvision/io/", "read_file read_image read_video decode_image"},
    {Phase::loading, "torchvision/io/", "decode_jpeg decode_png decode_webp"},
    {Phase::loading, "albumentations/core/composition.py", "__call__"},
    {Phase::loading, "/soundfile.py", "read blocks"},
    {Phase::loading, "h5py/_hl/dataset.py", "__getitem__ __array__ read_direct"},
    {Phase::loading, "pyarrow/parquet/core.py", "read read_table read_row_group read_row_groups"},
    {Phase::loading, "numpy/lib/_npyio_impl.py", "load loadtxt __getitem__"},
    {Phase::loading, "numpy/lib/npyio.py", "load loadtxt __getitem__"},

    // Loggers and progress bars. Not add_scalar or set_postfix, which wait for the GPU when given
    // a tensor, and not tqdm's __iter__, which wraps the loader.
    {Phase::logging, "tqdm/std.py", "refresh display write"},
    {Phase::logging, "tensorboard/summary/writer/", ""},
    {Phase::logging, "torch/utils/tensorboard/writer.py", "add_summary add_event flush close"},
    {Phase::logging, "torch/utils/tensorboard/writer.py", "add_image add_images add_figure"},
    {Phase::logging, "torch/utils/tensorboard/writer.py", "add_histogram add_video add_audio"},
    {Phase::logging, "tensorboardX/event_file_writer.py", ""},
    {Phase::logging, "tensorboardX/writer.py", "add_summary add_event flush close"},
    {Phase::logging, "tensorboardX/writer.py", "add_image add_images add_figure"},
    {Phase::logging, "tensorboardX/writer.py", "add_histogram add_video add_audio"},
    {Phase::logging, "wandb/sdk/wandb_run.py", "log log_artifact"},
    {Phase::logging, "wandb/sdk/lib/redirect.py", "write _emulator_write"},
    {Phase::logging, "mlflow/tracking/", "log_metric log_metrics log_param log_params log_batch"},
    {Phase::logging, "mlflow/utils/async_logging/", ""},

    // Conventional names, in any file. They come last, so that a library's own row decides first.
    {Phase::batch, "", "get_batch next_batch get_next_batch load_batch fetch_batch"},
    {Phase::checkpoint, "", "save_checkpoint _save_checkpoint save_ckpt write_checkpoint"},
    {Phase::checkpoint, "", "save_pretrained"},
};
// clang-format on

}  // namespace whystall
