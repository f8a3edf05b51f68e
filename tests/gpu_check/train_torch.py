"""`train_torch.py MODE`: trains a small image classifier, timed by CUDA's events. loop.h says what
it prints. It has to run under any PyTorch from 1.13 on, and needs no other package."""

import collections
import json
import os
import sys
import time
import traceback


def tell(**facts):
    os.write(sys.stdout.fileno(), json.dumps(facts).encode() + b"\n")


def skip(why):
    tell(skip=why)
    sys.exit()


try:
    import torch
    from torch import nn
except ImportError as error:
    skip(str(error))

GPU = "cuda:0"
BATCH, SIDE, PATCH, CLASSES, BLOCKS = 32, 128, 16, 10, 4
# The model is widened until a step takes so long, or until it needs some 8 GB.
LEAST_STEP_SECONDS = 0.06
WIDTHS = [16, 64, 128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096]
CHUNK_BYTES, FILE_BYTES = 64 << 20, 1 << 20
MOST_STEPS_AHEAD = 16


class Images(torch.utils.data.Dataset):
    def __init__(self, sample_seconds=0):
        self.images = torch.randint(256, (CLASSES, 3, SIDE, SIDE), dtype=torch.uint8)
        self.sample_seconds = sample_seconds

    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        decoded = time.perf_counter() + self.sample_seconds
        while time.perf_counter() < decoded:
            pass
        return self.images[index % CLASSES], index % CLASSES


class Classifier(nn.Module):
    """Its few, large kernels keep the GPU busy from a step's first event to its last."""

    def __init__(self, width):
        super().__init__()
        self.embed = nn.Linear(3 * PATCH * PATCH, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.GELU(),
                nn.Linear(4 * width, width),
            )
            for _ in range(BLOCKS)
        )
        self.head = nn.Linear(width, CLASSES)

    def forward(self, images):
        tokens = self.embed(images.reshape(BATCH, -1, 3 * PATCH * PATCH) / 255)
        for block in self.blocks:
            tokens = tokens + block(tokens)
        return self.head(tokens.mean(1))


def mark():
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def seconds_between(first, second):
    return first.elapsed_time(second) / 1000


def seconds_of(work):
    """The least of a few tries, since the first ones load kernels."""
    tries = []
    for _ in range(4):
        began = mark()
        work()
        ended = mark()
        ended.synchronize()
        tries.append(seconds_between(began, ended))
    return min(tries)


class Learner:
    def __init__(self, width):
        self.model = Classifier(width).to(GPU)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-4, momentum=0.9)

    def learn(self, images, labels):
        self.optimizer.zero_grad(set_to_none=True)
        loss = nn.functional.cross_entropy(self.model(images), labels)
        loss.backward()
        self.optimizer.step()
        return loss

    def step_seconds(self):
        batch = [part.to(GPU) for part in next(iter(torch.utils.data.DataLoader(Images(), BATCH)))]
        return seconds_of(lambda: self.learn(*batch))


def learner_for_this_gpu():
    for width in WIDTHS:
        learner = Learner(width)
        if learner.step_seconds() >= LEAST_STEP_SECONDS or width == WIDTHS[-1]:
            return learner
        del learner
        torch.cuda.empty_cache()


def skip_if_it_fails(what, work):
    """For the parts that a machine may lack a compiler or a library for."""
    try:
        return work()
    except Exception as error:
        traceback.print_exc()
        first_line = str(error).strip().partition("\n")[0]
        skip(f"{what} does not work here: {type(error).__name__}: {first_line[:200]}")


def compile_model(learner):
    learner.model = torch.compile(learner.model)
    learner.step_seconds()


def file_reader():
    with open("samples", "wb") as samples:
        samples.write(os.urandom(FILE_BYTES))
    file = torch.cuda.gds.GdsFile("samples", os.O_RDONLY)
    storage = torch.zeros(FILE_BYTES, dtype=torch.uint8).to(GPU).untyped_storage()
    file.load_storage(storage)
    return lambda: file.load_storage(storage)


def pageable_features(step_seconds):
    """Tensors that take a step's time to copy, which is more than a loader could hand over."""
    chunk = torch.ones(CHUNK_BYTES, dtype=torch.uint8)
    size = int(CHUNK_BYTES * step_seconds / seconds_of(lambda: chunk.to(GPU)))
    return [chunk[: size - sent] for sent in range(0, size, CHUNK_BYTES)]


class Log:
    """A step is told once its events have happened, so the loop does not wait for them."""

    def __init__(self):
        self.queued = collections.deque()
        self.last_ended = mark()

    def add(self, began, copied, ended, **facts):
        self.queued.append((began, copied, ended, facts))
        while self.queued:
            began, copied, ended, facts = self.queued[0]
            if len(self.queued) > MOST_STEPS_AHEAD:
                ended.synchronize()
            elif not ended.query():
                return
            tell(
                period=seconds_between(self.last_ended, ended),
                copy=seconds_between(began, copied),
                kernels=seconds_between(copied, ended),
                **facts,
            )
            self.last_ended = ended
            self.queued.popleft()


def train(mode):
    read_file = skip_if_it_fails("cuFileRead", file_reader) if mode == "cufile" else None
    learner = learner_for_this_gpu()
    if mode == "compile":
        skip_if_it_fails("torch.compile", lambda: compile_model(learner))
    step_seconds = learner.step_seconds()
    pins = mode != "pageable"
    features = [] if pins else pageable_features(step_seconds)
    images = Images(2 * step_seconds / BATCH if mode in ["starved", "compile"] else 0)
    # A fork leaves nothing in /dev/shm when it is killed.
    loader = torch.utils.data.DataLoader(
        images, BATCH, num_workers=1, pin_memory=pins, multiprocessing_context="fork"
    )

    log = Log()
    entered, cpu = time.time(), time.thread_time()
    for number, batch in enumerate(loader):
        cpu, left = time.thread_time() - cpu, time.time()
        began = mark()
        on_gpu = [part.to(GPU, non_blocking=pins) for part in batch]
        for part in features:
            part.to(GPU)
        if read_file:
            read_file()
        copied = mark()
        loss = learner.learn(*on_gpu)
        ended = mark()
        if mode in ["sync", "pageable", "cufile"]:
            loss.item()
        size = sum(part.numel() * part.element_size() for part in [*batch, *features])
        log.add(began, copied, ended, entered=entered, left=left, cpu=cpu, bytes=size)
        if number == 2:
            tell(ready=True, pinned=batch[0].is_pinned(), file_bytes=FILE_BYTES)
        entered, cpu = time.time(), time.thread_time()


if __name__ == "__main__":
    if not torch.cuda.is_available():
        skip(f"its PyTorch, {torch.__version__}, sees no GPU")
    torch.set_num_threads(1)
    if sys.argv[1] == "identify":
        tell(ready=True, torch=torch.__version__)
    else:
        train(sys.argv[1])
