"""A training loop and a prefetching loader that need only Python's standard library."""

import itertools
import multiprocessing
import queue

from common import Samples, parse_options, train
from steps import in_background

PREFETCH = 2


def work(samples, number, connection):
    while connection.recv():
        connection.send(sum(len(samples.read(number)) for _ in range(samples.options.batch)))


class Loader:
    def __init__(self, options):
        self.options = options
        self.workers = []

    def start_workers(self):
        context = multiprocessing.get_context(self.options.start_method)
        for number in range(self.options.workers):
            ours, theirs = context.Pipe()
            process = context.Process(
                target=work, args=(Samples(self.options), number, theirs), daemon=True
            )
            process.start()
            self.workers.append((process, ours))
            for _ in range(PREFETCH):
                ours.send(True)

    def stop_workers(self):
        for process, connection in self.workers:
            connection.send(False)
            process.join()
        self.workers = []

    def start_thread(self, ready):
        samples = Samples(self.options)
        in_background(lambda: ready.put([samples.read() for _ in range(self.options.batch)]))

    def __iter__(self):
        if self.options.threads:
            ready = queue.Queue(PREFETCH)
            for _ in range(self.options.threads):
                self.start_thread(ready)
            while True:
                yield ready.get()
        if self.options.workers == 0:
            samples = Samples(self.options)
            while True:
                yield [samples.read() for _ in range(self.options.batch)]
        if not self.workers:
            self.start_workers()
        for _, connection in itertools.islice(
            itertools.cycle(self.workers), self.options.epoch_batches
        ):
            batch = connection.recv()
            connection.send(True)
            yield batch
        if not self.options.persistent:
            self.stop_workers()


if __name__ == "__main__":
    chosen = parse_options()
    train(
        chosen,
        Loader(chosen),
        learn=lambda batch: None,
        save=lambda file: file.write(bytes(chosen.checkpoint_kib << 10)),
    )
