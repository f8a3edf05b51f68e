"""make_data.py FORMAT DIRECTORY MILLISECONDS: samples that take about so long to prepare."""

import io
import os
import pathlib
import random
import sys
import tarfile

from PIL import Image

from script import CLASSES, FEATURES, IMAGES, SHARD_SAMPLES, SIDE, image_name, shard_names

PIXELS_PER_MS, WORDS_PER_MS = 90_000, 1000
DATABASE_BYTES, RECORD_BYTES = 96 << 20, 6000


def jpeg(milliseconds):
    height = max(SIDE, round((milliseconds * PIXELS_PER_MS * 3 / 4) ** 0.5))
    file = io.BytesIO()
    coarse = Image.frombytes("RGB", (8, 6), random.randbytes(8 * 6 * 3))
    coarse.resize((height * 4 // 3, height)).save(file, "JPEG")
    return file.getvalue()


def records(milliseconds):
    """Padded, so that no two share a page."""
    record = jpeg(milliseconds).ljust(RECORD_BYTES, b"\0")
    return [record] * min(IMAGES, DATABASE_BYTES // len(record))


def link(first, *others):
    for other in others:
        os.link(first, other)


def make_images(root, milliseconds):
    names = [root / image_name(number) for number in range(IMAGES)]
    for name in names[:CLASSES]:
        name.parent.mkdir()
    names[0].write_bytes(jpeg(milliseconds))
    link(*names)


def make_tar(root, milliseconds):
    names, image = shard_names(root, "tar"), jpeg(milliseconds)
    with tarfile.open(names[0], "w") as shard:
        for number in range(SHARD_SAMPLES):
            for suffix, content in [("jpg", image), ("cls", b"%d" % (number % CLASSES))]:
                member = tarfile.TarInfo(f"{number}.{suffix}")
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))
    link(*names)


def write_parquet(root, **columns):
    import pyarrow.parquet

    names = shard_names(root, "parquet")
    columns = {name: [value] * SHARD_SAMPLES for name, value in columns.items()}
    labels = [number % CLASSES for number in range(SHARD_SAMPLES)]
    pyarrow.parquet.write_table(pyarrow.table({**columns, "label": labels}), names[0])
    link(*names)


def make_parquet(root, milliseconds):
    write_parquet(root, jpeg=jpeg(milliseconds))


def make_table(root, _):
    write_parquet(root, features=[random.random() for _ in range(FEATURES)])


def make_text(root, milliseconds):
    count = max(20, round(milliseconds * WORDS_PER_MS))
    write_parquet(root, text=" ".join(f"w{random.randrange(1000)}" for _ in range(count)))


def make_hdf5(root, milliseconds):
    import h5py
    import numpy

    with h5py.File(root / "train.h5", "w") as file:
        file["jpeg"] = numpy.stack([numpy.frombuffer(x, "uint8") for x in records(milliseconds)])


def make_lmdb(root, milliseconds):
    import lmdb

    with lmdb.open(str(root), map_size=4 * DATABASE_BYTES) as database:
        with database.begin(write=True) as transaction:
            for number, record in enumerate(records(milliseconds)):
                transaction.put(b"%08d" % number, record)


if __name__ == "__main__":
    globals()["make_" + sys.argv[1]](pathlib.Path(sys.argv[2]), float(sys.argv[3]))
