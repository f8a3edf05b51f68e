"""What both training loops share: their options, their samples and their record of the truth."""

import argparse
import ctypes
import mmap
import os
import random
import select
import socket
import threading
import time

import helper

ACCESSES = ["read", "mmap", "files", "list", "http", "sibling", "socket"]


def parse_options():
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--truth", required=True, help="prefix of the file that the loop's own times go to")
    add("--data", required=True)
    add("--access", default="read", choices=ACCESSES)
    add("--sibling-ms", type=float, help="fork a process that takes this long for each sample")
    add("--batch", type=int, default=8)
    add("--sample-kib", type=int, default=64)
    add("--client", default="poll", help="one of http_clients.py")
    add("--fresh", action="store_true", help="a connection for each sample")
    add("--workers", type=int, default=2)
    add("--threads", type=int, default=0, help="load with a thread pool instead")
    add("--start-method", default="fork")
    add("--pin-memory", action="store_true")
    add("--persistent", action="store_true")
    add("--epoch-batches", type=int, default=100_000)
    add("--step-ms", type=float, default=40)
    add("--step", default="sleep", choices=["sleep", "spin", "poll", "event"])
    add("--decode-ms", type=float, default=0, help="CPU time for each sample")
    add("--nap-ms", type=float, default=0, help="sleep for each sample")
    add("--odd-data", help="what --odd-rank or --odd-worker reads instead")
    add("--odd-rank", type=int)
    add("--odd-worker", type=int)
    add("--checkpoint", help="save here every 15 steps")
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
    add("--name-hex", help="the name of the main thread")
    return parser.parse_args()


def burn(milliseconds):
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        sum(range(500))


class Samples:
    """Reads random samples, and evicts them so that the next read goes to storage again."""

    def __init__(self, options):
        self.options = options
        self.size = options.sample_kib << 10
        self.owner = None

    def open(self, worker):
        options = self.options
        is_odd = (options.odd_worker is not None and worker == options.odd_worker) or (
            str(options.odd_rank) == os.environ.get("RANK", "")
        )
        self.path = options.odd_data if is_odd else options.data
        if options.access == "http":
            from http_clients import CLIENTS  # slow to import, so only when needed

            self.client = CLIENTS[options.client](self.path, options.fresh)
        elif options.access == "sibling":
            self.requests, self.replies = helper.open_pipes(self.path)
        elif options.access == "socket":
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(self.path)
            self.requests = self.replies = connection.detach()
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
        sample = getattr(self, "read_" + self.options.access)()
        burn(self.options.decode_ms)
        if self.options.nap_ms:
            time.sleep(self.options.nap_ms / 1000)
        return sample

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
        return self.client.get(random.randrange(64))

    def read_socket(self):
        os.write(self.requests, b"?")
        return os.read(self.replies, 1) * self.size

    read_sibling = read_socket


class Truth:
    """Logs when the loop enters and leaves a phase, and the CPU time that it used in there."""

    def __init__(self, prefix):
        self.file = os.open(f"{prefix}.{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def timed(self, phase, call):
        os.write(self.file, f"{phase} {time.time()} ".encode())
        cpu = time.thread_time()
        result = call()
        os.write(self.file, f"{time.time()} {time.thread_time() - cpu}\n".encode())
        return result


def endless(loader):
    while True:
        yield from loader


def train(options, loader, learn, save):
    if options.sibling_ms and os.fork() == 0:
        helper.serve_pipes(options.data, options.sibling_ms)
    if options.hold:
        os.open(options.hold, os.O_RDONLY)
    if options.name_hex:
        ctypes.CDLL(None).prctl(15, bytes.fromhex(options.name_hex))  # PR_SET_NAME
    truth = Truth(options.truth)
    if options.copy:
        from cuda import Step

        on_gpu = Step(options)
        os.write(truth.file, f"resident 0 {on_gpu.seconds_on_resident_data()} 0\n".encode())
    batches = endless(loader)
    silent_pipe, _ = os.pipe()

    def checkpoint():
        with open(options.checkpoint, "wb") as file:
            save(file)
            file.flush()
            os.fsync(file.fileno())

    for step in range(1, 1 << 62):
        learn(truth.timed("next", lambda: next(batches)))
        if options.copy:
            on_gpu.send_batch()
            on_gpu.compute()
        elif options.step == "spin":
            burn(options.step_ms)
        elif options.step == "poll":  # a timer ends this wait, in whatever task is running
            select.select([silent_pipe], [], [], options.step_ms / 1000)
        elif options.step == "event":  # as a blocking wait for a GPU looks
            threading.Event().wait(options.step_ms / 1000)
        else:
            time.sleep(options.step_ms / 1000)
        if options.checkpoint and step % 15 == 0:
            truth.timed("save", checkpoint)
