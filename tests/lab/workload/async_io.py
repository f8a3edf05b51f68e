"""Direct reads and writes through the real libaio and liburing."""

import collections
import ctypes
import io
import mmap
import os
import random
import struct

import helper

DEPTH = 64
PIECE_BYTES = 16 << 10
WRITE_BYTES = 256 << 10
IORING_SETUP_SQPOLL = 2

Request = collections.namedtuple("Request", "operation descriptor address length offset")


def address_of(memory):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def checked(result):
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


class Aio:
    """It has one array of iocbs, as DeepSpeed and fio do."""

    OPCODES = {"read": 0, "write": 1}
    IOCB = struct.Struct("QIIHhIQQqQII")
    EVENT = struct.Struct("QQqq")

    def __init__(self):
        self.library = ctypes.CDLL("libaio.so.1")
        self.context = ctypes.c_void_p()
        checked(self.library.io_setup(DEPTH, ctypes.byref(self.context)))
        self.iocbs = bytearray(DEPTH * self.IOCB.size)
        self.events = ctypes.create_string_buffer(DEPTH * self.EVENT.size)

    def run(self, requests):
        places = [number * self.IOCB.size for number in range(len(requests))]
        for place, (operation, *rest) in zip(places, requests):
            self.IOCB.pack_into(
                self.iocbs, place, 0, 0, 0, self.OPCODES[operation], 0, *rest, 0, 0, 0
            )
        pointers = (ctypes.c_void_p * DEPTH)(*(address_of(self.iocbs) + place for place in places))
        left = ctypes.c_long(len(requests))
        assert checked(self.library.io_submit(self.context, left, pointers)) == left.value
        while left.value:
            got = self.library.io_getevents(self.context, ctypes.c_long(1), left, self.events, None)
            for *_, result, _ in list(self.EVENT.iter_unpack(self.events.raw))[: checked(got)]:
                checked(result)
            left.value -= got


class Ring:
    """With no flags it is an event loop's, and keeps a read of an eventfd in flight."""

    OPCODES = {"timer": 11, "read": 22, "write": 23, "receive": 27}
    SQE = struct.Struct("BBHiQQIIQ24x")
    RING_BYTES, CQ_HEAD_OFFSET = 216, 104  # of struct io_uring

    def __init__(self, flags=0):
        self.library = ctypes.CDLL("liburing.so.2")
        self.library.io_uring_get_sqe.restype = ctypes.c_void_p
        self.ring = ctypes.create_string_buffer(self.RING_BYTES)
        checked(self.library.io_uring_queue_init(DEPTH, self.ring, flags))
        self.head = ctypes.POINTER(ctypes.c_uint).from_buffer(self.ring, self.CQ_HEAD_OFFSET)
        self.library.io_uring_register_ring_fd(self.ring)  # from Linux 5.18
        self.background, self.spare = {}, mmap.mmap(-1, PIECE_BYTES)
        if not flags:
            self.keep_reading(os.eventfd(0))

    def keep_reading(self, descriptor):
        tag = DEPTH + len(self.background)
        self.background[tag] = Request("read", descriptor, address_of(self.spare), PIECE_BYTES, 0)
        self.prepare(self.background[tag], tag)

    def prepare(self, request, tag):
        operation, descriptor, address, length, offset = request
        entry = self.SQE.pack(
            self.OPCODES[operation], 0, 0, descriptor, offset, address, length, 0, tag
        )
        ctypes.memmove(self.library.io_uring_get_sqe(self.ring), entry, len(entry))

    def run(self, requests):
        for tag, request in enumerate(requests):
            self.prepare(request, tag)
        for _ in requests:
            while (done := self.next_completion())[0] in self.background:
                self.prepare(self.background[done[0]], done[0])
            if requests[done[0]].operation != "timer":
                checked(done[1])

    def next_completion(self):
        """Its tag and its result."""
        checked(self.library.io_uring_submit(self.ring))
        completion = ctypes.c_void_p()
        checked(self.library["__io_uring_get_cqe"](self.ring, ctypes.byref(completion), 0, 1, None))
        fields = struct.unpack("Qi", ctypes.string_at(completion, 12))
        self.head[0] += 1
        return fields


QUEUES = {"aio": Aio, "ring": Ring, "polled_ring": lambda: Ring(IORING_SETUP_SQPOLL)}


class QueuedSamples:
    """A sample is read in pieces that are all in flight at once."""

    def __init__(self, options, path):
        self.queue = QUEUES[options.queue]()
        self.buffer = mmap.mmap(-1, options.sample_kib << 10)
        paths = [options.beside] if options.beside else []
        paths += [path] * (len(self.buffer) // PIECE_BYTES - len(paths))
        self.files = [os.open(one, os.O_RDONLY | os.O_DIRECT) for one in paths]
        self.pieces = os.fstat(self.files[0]).st_size // PIECE_BYTES
        if options.background:
            self.queue.keep_reading(os.open(options.background, os.O_RDONLY | os.O_DIRECT))
        self.server = options.ask and helper.connect(options.ask)
        self.pause = bytearray(struct.pack("qq", 0, int(options.timer_ms * 1e6)))

    def read(self):
        start = address_of(self.buffer)
        self.queue.run(
            [
                Request("read", file, start + number * PIECE_BYTES, PIECE_BYTES, self.any_offset())
                for number, file in enumerate(self.files)
            ]
        )
        if self.server:
            self.server.send(b"?")
            self.queue.run([Request("receive", self.server.fileno(), start, 1, 0)])
        if any(self.pause):
            self.queue.run([Request("timer", -1, address_of(self.pause), 1, 0)])
        return self.buffer[:]

    def any_offset(self):
        return random.randrange(self.pieces) * PIECE_BYTES


def write_through(queue, target, save):
    """Returns a function that writes over the file, with no sync and no write() to give it away."""
    file = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    save(state := io.BytesIO())
    aligned = mmap.mmap(-1, state.tell())
    aligned.write(state.getbuffer())
    offsets = range(0, len(aligned), WRITE_BYTES)
    return lambda: queue.run(
        [Request("write", file, address_of(aligned) + at, WRITE_BYTES, at) for at in offsets]
    )
