"""Ways to write a checkpoint. Each returns the function that the loop calls."""

import concurrent.futures
import io
import os
import shutil
import tempfile

from async_io import Aio, Ring, write_through


def by_trainer(target, save):
    def write():
        with open(target, "wb") as file:
            save(file)
            file.flush()
            os.fsync(file.fileno())

    return write


def by_thread(target, save):
    """The trainer waits only for the checkpoint before, and with no frame that tells why."""
    pool, pending = concurrent.futures.ThreadPoolExecutor(1), []

    def hand_over():
        if pending:
            pending.pop().result()
        pending.append(pool.submit(by_trainer(target, save)))

    return hand_over


def by_child(target, save):
    def fork():
        if (child := os.fork()) == 0:
            by_trainer(target, save)()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0

    return fork


def by_sendfile(target, save):
    def copy():
        with tempfile.NamedTemporaryFile() as staged:
            save(staged)
            staged.flush()
            shutil.copyfile(staged.name, target)

    return copy


def by_upload(target, save):
    from http_clients import Blocking  # slow to import, so only when needed

    client = Blocking(target, fresh=False)

    def upload():
        save(body := io.BytesIO())
        client.put("latest", body.getbuffer())

    return upload


def by_aio(target, save):
    return write_through(Aio(), target, save)


def by_ring(target, save):
    return write_through(Ring(), target, save)


SAVERS = {
    way.__name__.removeprefix("by_"): way
    for way in [by_trainer, by_thread, by_child, by_sendfile, by_upload, by_aio, by_ring]
}
