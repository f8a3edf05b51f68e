"""A real PyTorch training loop. It knows nothing of whystall."""

import collections
import concurrent.futures
import functools
import itertools
import os
import random

import torch
import torch.distributed
import torch.utils.data

from common import Samples, parse_options, train


class Dataset(torch.utils.data.Dataset):
    def __init__(self, options):
        self.options = options
        self.samples = Samples(options)
        self.length = options.epoch_batches * options.batch

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        worker = torch.utils.data.get_worker_info()
        sample = self.samples.read(worker.id if worker else None)
        if self.options.augment:
            augment(torch.ones(3, 224, 224))
        return torch.frombuffer(bytearray(sample), dtype=torch.uint8)


class Shuffled(torch.utils.data.IterableDataset):
    """Each epoch begins with an empty buffer, and yields nothing until that is full."""

    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        options, buffer = self.dataset.options, []
        for index in range(len(self.dataset) // options.workers):
            buffer.append(self.dataset[index])
            if len(buffer) == options.shuffle:
                yield buffer.pop(random.randrange(len(buffer)))
        yield from buffer


def augment(image):
    for _ in range(30):
        image = image * 1.01 + 1


def start_worker(options, _):
    if options.pin_workers:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    if options.augment:
        torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))


def collator_of(options):
    numbers = itertools.count()

    def to_numpy(samples):
        batch = torch.stack(samples).numpy()
        return batch.repeat((options.numpy_mib << 20) // batch.nbytes, axis=0)

    def spoil_one(samples):
        """The worker's feeder thread drops what it cannot pickle, and carries on."""
        number = next(numbers) * options.workers + torch.utils.data.get_worker_info().id
        return (lambda: None) if number == options.drop_batch else torch.stack(samples)

    if options.numpy_mib:
        return to_numpy
    return spoil_one if options.drop_batch else None


def side_by_side(loaders):
    for batches in zip(*loaders):
        yield batches[0]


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
        Shuffled(dataset) if options.shuffle else dataset,
        batch_size=options.batch,
        collate_fn=collator_of(options),
        worker_init_fn=functools.partial(start_worker, options),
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
    loaders = [make_loader(options) for _ in range(options.loaders)]
    train(
        options,
        side_by_side(loaders) if options.loaders > 1 else loaders[0],
        learn=lambda batch: model(torch.as_tensor(batch[:, :64]).float()).sum().backward(),
        save=lambda file: torch.save(weights, file),
    )


if __name__ == "__main__":
    main()
