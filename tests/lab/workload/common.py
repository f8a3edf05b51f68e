"""What both training loops share: their options, their samples and the loop itself."""

import argparse
import mmap
import os
import queue
import random
import subprocess
import sys
import time
import zlib

import helper
from async_io import QUEUES, QueuedSamples
from barrier import Barrier
from chores import chores_of
from interludes import INTERLUDES
from locks import LOCKS
from saving import SAVERS
from steps import STEPS, burn, in_background, name_thread
from stopwatch import Stopwatch

ACCESSES = ["read", "mmap", "files", "list", "http", "sibling", "socket", "queue"]
POLL_SECONDS = 0.007


def parse_options():
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--truth", required=True, help="prefix of the file that the loop's own times go to")
    add("--data", required=True)
    add("--access", default="read", choices=ACCESSES)
    add("--queue", choices=QUEUES, help="for --access=queue")
    add("--beside", help="a file that each sample also reads from, through the same queue")
    add("--background", help="a file that the same queue keeps reading, for nobody")
    add("--ask", help="a server that each sample also waits for, through the same queue")
    add("--timer-ms", type=float, default=0, help="a timer for each sample, in the same queue")
    add("--sibling-ms", type=float, help="fork a process that takes this long for each sample")
    add("--batch", type=int, default=8)
    add("--sample-kib", type=int, default=64)
    add("--client", default="poll", help="one of http_clients.py")
    add("--fresh", action="store_true", help="a connection for each sample")
    add("--addresses", type=int, help="the server has so many, from that of --data upward")
    add("--shard-samples", type=int, help="a thread downloads shards of so many; workers poll it")
    add("--workers", type=int, default=2)
    add("--threads", type=int, default=0, help="load with a thread pool instead")
    add("--start-method", default="fork")
    add("--pin-memory", action="store_true")
    add("--persistent", action="store_true")
    add("--pin-workers", action="store_true", help="all to the same CPU")
    add("--augment", action="store_true", help="in as many threads as OMP_NUM_THREADS says")
    add("--numpy-mib", type=int, help="a batch is a NumPy array of this size")
    add("--shuffle", type=int, help="each worker streams through a buffer of so many samples")
    add("--loaders", type=int, default=1, help="each step takes a batch from each")
    add("--lock", default="none", choices=LOCKS, help="held while a sample is loaded")
    add("--lock-file")
    add("--drop-batch", type=int, help="the number of a batch that cannot be pickled")
    add("--epoch-batches", type=int, default=100_000)
    add("--step-ms", type=float, default=40)
    add("--step", default="sleep", choices=STEPS)
    add("--decode-ms", type=float, default=0, help="CPU time for each sample")
    add("--compress", action="store_true", help="CPU time for each sample, without the GIL")
    add("--turn-ms", type=float, help="sleep for a batch, in each rank by turns")
    add("--lockstep", action="store_true", help="ranks wait for each other in each step")
    add("--nap-ms", type=float, default=0, help="sleep for each sample")
    add("--odd-data", help="what --odd-rank or --odd-worker reads instead")
    add("--odd-rank", type=int)
    add("--odd-worker", type=int)
    add("--checkpoint", help="save here every 15 steps")
    add("--checkpoint-by", default="trainer", choices=SAVERS)
    add("--checkpoint-kib", type=int, default=8192)
    add(
        "--copy",
        choices=["pageable", "pinned", "non_blocking", "overlapped"],
        help="run each step on a GPU, and send it each batch in this way",
    )
    add("--copy-ms", type=float, default=1, help="make the batch so large")
    add("--python-ms", type=float, default=0, help="time before each step's launch")
    add("--read-loss", action="store_true", help="wait for each step's result")
    add("--hold", help="keep this device open")
    add("--compile-server", action="store_true", help="start an idle child that holds it too")
    add("--garbage", type=int, help="collect a heap of so many objects after each step")
    add("--metrics", help="send a line to this URL after each step")
    add("--log", help="sync a line to this file after each step")
    add("--print-bytes", type=int, help="print so many after each step")
    add("--interlude", choices=INTERLUDES, help="what the loop does once, for a minute or for ever")
    add("--at-step", type=int, help="when the interlude comes, or the inherited lock is needed")
    add("--name-hex", help="the name of the main thread")
    return parser.parse_args()


class Samples:
    """Reads random samples, and evicts them so that the next read goes to storage again."""

    def __init__(self, options):
        self.options = options
        self.size = options.sample_kib << 10
        self.owner = None
        self.taken = 0
        self.lock = LOCKS[options.lock](options)

    def open(self, worker):
        options = self.options
        is_odd = (options.odd_worker is not None and worker == options.odd_worker) or (
            str(options.odd_rank) == os.environ.get("RANK", "")
        )
        self.path = options.odd_data if is_odd and options.odd_data else options.data
        if options.access == "http":
            from http_clients import CLIENTS, Spread  # slow to import, so only when needed

            kind = CLIENTS[options.client]
            if options.addresses:
                self.client = Spread(kind, self.path, options.fresh, options.addresses)
            else:
                self.client = kind(self.path, options.fresh)
            if options.shard_samples:
                self.shards = queue.Queue(1)
                in_background(lambda: self.shards.put(self.client.get(random.randrange(64))))
        elif options.access == "sibling":
            self.requests, self.replies = helper.open_pipes(self.path)
        elif options.access == "socket":
            self.requests = self.replies = helper.connect(self.path).detach()
        elif options.access == "queue":
            self.read_queue = QueuedSamples(options, self.path).read
        elif options.access == "files":
            self.names = [os.path.join(self.path, str(number)) for number in range(64)]
        else:
            self.file = os.open(self.path, os.O_RDONLY)
            self.count = os.fstat(self.file).st_size // self.size
            os.posix_fadvise(self.file, 0, 0, os.POSIX_FADV_RANDOM)
        if options.access == "mmap":
            self.mapping = mmap.mmap(self.file, 0, prot=mmap.PROT_READ)
        self.owner = os.getpid()

    def read(self, worker=None):
        if self.owner != os.getpid():
            self.open(worker)
        with self.lock:
            return self.load()

    def load(self):
        sample = getattr(self, "read_" + self.options.access)()
        burn(self.options.decode_ms)
        if self.options.compress:
            zlib.compress(sample)
        if self.options.nap_ms:
            time.sleep(self.options.nap_ms / 1000)
        if self.options.turn_ms and self.begins_its_turn():
            time.sleep(self.options.turn_ms / 1000)
        self.taken += 1
        return sample

    def begins_its_turn(self):
        batches, samples = divmod(self.taken, self.options.batch)
        return samples == 0 and batches % int(os.environ["WORLD_SIZE"]) == int(os.environ["RANK"])

    def read_read(self):
        offset = random.randrange(self.count) * self.size
        sample = os.pread(self.file, self.size, offset)
        os.posix_fadvise(self.file, offset, self.size, os.POSIX_FADV_DONTNEED)
        return sample

    def read_mmap(self):
        offset = random.randrange(self.count) * self.size
        return self.mapping[offset : offset + self.size]

    def read_files(self):
        with open(random.choice(self.names), "rb", buffering=0) as file:
            return file.read(self.size)

    def read_list(self):
        os.posix_fadvise(self.file, 0, 0, os.POSIX_FADV_DONTNEED)
        os.listdir(self.path)
        return bytes(self.size)

    def read_http(self):
        if not self.options.shard_samples:
            return self.client.get(random.randrange(64))
        if self.taken % self.options.shard_samples == 0:
            while self.shards.empty():
                time.sleep(POLL_SECONDS)
            self.shard = self.shards.get()
        return self.shard

    def read_socket(self):
        os.write(self.requests, b"?")
        return os.read(self.replies, 1) * self.size

    read_sibling = read_socket


def endless(loader):
    while True:
        yield from loader


def train(options, loader, learn, save):
    if options.sibling_ms and os.fork() == 0:
        helper.serve_pipes(options.data, options.sibling_ms)
    if options.hold:
        gpu = os.open(options.hold, os.O_RDONLY)
        if options.compile_server:
            subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"], stdin=gpu)
    if options.name_hex:
        name_thread(bytes.fromhex(options.name_hex))
    watch = Stopwatch(options.truth)
    if options.copy:
        from cuda import Step

        on_gpu = Step(options)
        watch.log(f"resident 0 {on_gpu.seconds_on_resident_data()} 0\n")
    batches, chores = endless(loader), chores_of(options)
    compute = STEPS[options.step](options.step_ms / 1000, watch)
    checkpoint = SAVERS[options.checkpoint_by](options.checkpoint, save)
    barrier = options.lockstep and Barrier()

    for step in range(1, 1 << 62):
        with watch.phase("next"):
            batch = next(batches)
        learn(batch)
        del batch  # or it would be freed in the next batch's time
        if options.interlude and step == options.at_step:
            INTERLUDES[options.interlude](options)
        if barrier:
            barrier.wait()
        if options.copy:
            on_gpu.send_batch()
            on_gpu.compute()
        else:
            compute()
        for chore in chores:
            with watch.phase("overhead"):
                chore()
        if options.checkpoint and step % 15 == 0:
            with watch.phase("save"):
                checkpoint()
