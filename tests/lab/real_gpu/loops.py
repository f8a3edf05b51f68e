"""Training loops for a real GPU: `loops.py NAME FOLDER`.

Each step adds a line to FOLDER/steps: when it began, the seconds before it that went on taking a
batch, and the seconds that an earlier step took on the GPU, by CUDA's events.
"""

import collections
import contextlib
import io
import multiprocessing
import os
import sys
import time

import numpy
import torch
import torchvision
from PIL import Image
from torchvision import transforms

LOOPS = {}
BATCH, SIDE, CLASSES = 128, 224, 100


def loop(function):
    LOOPS[function.__name__] = function
    return function


class Watch:
    def __init__(self):
        self.file = open(f"{sys.argv[2]}/steps", "w", buffering=1)
        self.left, self.queued = time.time(), collections.deque()

    def finished_seconds(self):
        total = 0
        while self.queued and self.queued[0][1].query():
            start, end = self.queued.popleft()
            total += start.elapsed_time(end) / 1000
        return total

    def begin(self):
        now = time.time()
        print(now, now - self.left, self.finished_seconds(), file=self.file)

    def end(self):
        self.left = time.time()

    @contextlib.contextmanager
    def kernels(self):
        events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        events[0].record()
        yield
        events[1].record()
        self.queued.append(events)


class Ready(torch.utils.data.Dataset):
    """Samples that cost next to nothing."""

    def __init__(self, side=SIDE, dtype=torch.uint8):
        self.image = torch.ones(3, side, side, dtype=dtype)

    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        return self.image, index % CLASSES


class Photos(Ready):
    def __init__(self, side=640):
        pixels = numpy.random.default_rng(0).integers(0, 255, (side * 3 // 4, side, 3), "uint8")
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG")
        self.jpeg = file.getvalue()
        self.crop = transforms.Compose(
            [transforms.RandomResizedCrop(SIDE), transforms.PILToTensor()]
        )

    def __getitem__(self, index):
        return self.crop(Image.open(io.BytesIO(self.jpeg)).convert("RGB")), index % CLASSES


class Deadlocked(Ready):
    def __init__(self):
        super().__init__()
        self.lock = multiprocessing.Lock()
        self.lock.acquire()

    def __getitem__(self, index):
        if index > 60 * BATCH:
            self.lock.acquire()
        return super().__getitem__(index)


def batches(dataset, workers, pinned=True):
    return torch.utils.data.DataLoader(dataset, BATCH, num_workers=workers, pin_memory=pinned)


def network(name="resnet50"):
    model = getattr(torchvision.models, name)(num_classes=CLASSES)
    return model.cuda().to(memory_format=torch.channels_last)


def loss_of(model, images, labels):
    images = images[:, :, :SIDE, :SIDE].float().contiguous(memory_format=torch.channels_last)
    with torch.autocast("cuda", torch.bfloat16):
        return torch.nn.functional.cross_entropy(model(images), labels)


def train(loader, model=None, after=lambda step, loss: None):
    model, watch = model or network(), Watch()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    for step, (images, labels) in enumerate(loader):
        watch.begin()
        images, labels = images.cuda(non_blocking=True), labels.cuda(non_blocking=True)
        with watch.kernels():
            loss = loss_of(model, images, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        after(step, loss)
        watch.end()


def read_loss(_, loss):
    loss.item()


@loop
def healthy():
    train(batches(Ready(), 4), network("vit_b_16"))


@loop
def healthy_sync():
    train(batches(Ready(), 4), after=read_loss)


@loop
def starved():
    train(batches(Photos(), 3), after=read_loss)


@loop
def no_workers():
    train(batches(Photos(200), 0))


@loop
def hidden_by_queue():
    """The trainer loads while the GPU works through its queue."""
    train(batches(Ready(400), 0), network("vit_l_16"))


@loop
def pageable():
    batch = torch.ones(BATCH, 3, 512, 512), torch.zeros(BATCH, dtype=torch.long)
    train(iter(lambda: batch, None), after=read_loss)


@loop
def compiled():
    train(batches(Photos(), 3), torch.compile(network("resnet18")), read_loss)


@loop
def checkpoints():
    model = network("vit_b_16")

    def save(step, _):
        if step % 10 == 0:
            torch.save(model.state_dict(), f"{sys.argv[2]}/model.pt")

    train(batches(Ready(), 4), model, save)


@loop
def nccl():
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29517", NCCL_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group("nccl", rank=0, world_size=1)
    train(batches(Photos(), 3), torch.nn.parallel.DistributedDataParallel(network()), read_loss)


@loop
def deadlock():
    train(batches(Deadlocked(), 4), after=read_loss)


@loop
def lightning():
    import lightning as framework

    class Module(framework.LightningModule):
        def __init__(self):
            super().__init__()
            self.model, self.watch = network(), Watch()

        def on_train_batch_start(self, *_):
            self.watch.begin()
            self.kernels = contextlib.ExitStack()
            self.kernels.enter_context(self.watch.kernels())

        def on_train_batch_end(self, *_):
            self.kernels.close()
            self.watch.end()

        def training_step(self, batch):
            return loss_of(self.model, *batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=1e-4)

    trainer = framework.Trainer(max_epochs=-1, logger=False, enable_checkpointing=False)
    trainer.fit(Module(), batches(Photos(), 3))


@loop
def jax():
    import jax as framework

    @framework.jit
    def update(weights, images):
        def loss(matrix):
            rows = images.reshape(-1, 3072).astype("float32") / 255
            for _ in range(24):
                rows = framework.numpy.tanh(rows @ matrix)
            return rows.mean()

        return weights - 1e-4 * framework.grad(loss)(weights)

    watch, weights = Watch(), framework.numpy.eye(3072)
    loader = torch.utils.data.DataLoader(
        Photos(), BATCH, num_workers=3, multiprocessing_context="spawn"
    )
    for images, _ in loader:
        watch.begin()
        weights = update(weights, images.numpy()).block_until_ready()
        watch.end()


if __name__ == "__main__":
    LOOPS[sys.argv[1]]()
