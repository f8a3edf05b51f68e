"""A real PyTorch training loop. It knows nothing of whystall."""

import collections
import concurrent.futures
import os

import torch
import torch.distributed
import torch.utils.data

from common import Samples, parse_options, train


class Dataset(torch.utils.data.Dataset):
    def __init__(self, options):
        self.samples = Samples(options)
        self.length = options.epoch_batches * options.batch

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        worker = torch.utils.data.get_worker_info()
        sample = self.samples.read(worker.id if worker else None)
        return torch.frombuffer(bytearray(sample), dtype=torch.uint8)


def pooled_batches(dataset, threads):
    def load():
        return torch.stack([dataset[index] for index in range(dataset.samples.options.batch)])

    dataset[0]  # opens the file once, before the threads race to
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        pending = collections.deque(pool.submit(load) for _ in range(2 * threads))
        while True:
            batch = pending.popleft().result()
            pending.append(pool.submit(load))
            yield batch


def pretend_to_have_a_gpu():
    """A stand-in for the GPU alone: PyTorch's real pinning thread then runs."""
    torch.Tensor.pin_memory = lambda tensor, *_, **__: tensor.clone()
    if hasattr(torch, "accelerator"):
        torch.accelerator.is_available = lambda: True
        torch.accelerator.current_accelerator = lambda *_, **__: torch.device("cpu")
        torch.accelerator.current_device_index = lambda: 0
        torch.accelerator.set_device_index = lambda _: None
    else:
        torch.cuda.is_available = lambda: True
        torch.cuda.current_device = lambda: 0
        torch.cuda.set_device = lambda _: None


def make_loader(options):
    dataset = Dataset(options)
    if options.threads:
        return pooled_batches(dataset, options.threads)
    if options.pin_memory:
        pretend_to_have_a_gpu()
    return torch.utils.data.DataLoader(
        dataset,
        batch_size=options.batch,
        num_workers=options.workers,
        pin_memory=options.pin_memory,
        persistent_workers=options.persistent,
        multiprocessing_context=options.start_method if options.workers else None,
    )


def main():
    options = parse_options()
    torch.set_num_threads(1)
    model = torch.nn.Linear(64, 4)
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    weights = torch.zeros(options.checkpoint_kib << 8)
    train(
        options,
        make_loader(options),
        learn=lambda batch: model(batch[:, :64].float()).sum().backward(),
        save=lambda file: torch.save(weights, file),
    )


if __name__ == "__main__":
    main()
