"""The loops, and what each can be starved of."""

import dataclasses

from lab.libraries.reported import REPORTED

FILES, ANY = ("cpu", "mount"), ("cpu", "mount", "server")


@dataclasses.dataclass(frozen=True)
class Loop:
    script: str  # in loops/
    format: str  # of its data, as loops/make_data.py names them
    faults: tuple
    workers: int = 0  # processes or threads; with none, the trainer loads
    variant: str = None
    requests: float = 1  # reads or requests for a sample, roughly; this sizes a delay
    writes: str = None  # the phase in which it writes to --output
    write_requests: float = 0  # that the disk gets for a step, roughly
    environment: str = "libraries"
    backdrop: str = None  # what is slow around it, at no cost, when it has no fault


def tensorflow(script, faults, **rest):
    return Loop(script, "images", faults, environment="tensorflow", **rest)


def writing(script, phase, requests):
    return Loop(script, "images", ("output",), 2, writes=phase, write_requests=requests)


LOOPS = {
    "image_folder": Loop("image_folder", "images", FILES),
    "image_folder_workers": Loop("image_folder", "images", FILES, 2),
    "lightning": Loop("fit_lightning", "images", FILES, 2),
    "lightning_validation": Loop("fit_lightning", "images", FILES, 2, "validate", requests=2),
    "lightning_checkpoint": writing("fit_lightning", "save", 10),
    "hf_trainer": Loop("hf_trainer", "text", ("cpu",)),
    "hf_trainer_workers": Loop("hf_trainer", "text", ANY, 2, "stream", requests=1 / 16),
    "hf_streaming": Loop("hf_streaming", "parquet", ANY, requests=1 / 12),
    "webdataset": Loop("tar_shards", "tar", ANY, 2, requests=1 / 16),
    "boto3": Loop("s3_objects", "images", ("cpu", "server"), 2),
    "s3fs": Loop("s3_objects", "images", ("cpu", "server"), 2, "s3fs", requests=2),
    "h5py": Loop("hdf5_rows", "hdf5", FILES, 2),
    "lmdb": Loop("lmdb_records", "lmdb", FILES, 2, requests=2),
    "torchdata": Loop("thread_nodes", "images", ANY, 2),
    "home_made_thread": Loop("home_made_thread", "images", ANY, 1),
    "pyarrow": Loop("arrow_scanner", "table", ("mount", "server"), 4, requests=1 / 16),
    "ray": Loop("ray_data", "parquet", FILES, 2, requests=1 / 16),
    "ray_actor": Loop("ray_data", "parquet", FILES, 2, "actor", requests=1 / 16),
    "async_save": writing("save_async", "save", 4),
    "tensorboard": writing("summary_writer", "overhead", 12),
    "tf_data": tensorflow("tf_data", FILES, workers=2),
    "tf_data_cache": tensorflow("tf_data", ("cpu",), workers=2, variant="cache"),
    "keras": tensorflow("fit_keras", FILES, workers=2),
    "keras_cache": tensorflow("fit_keras", ("cpu",), workers=2, variant="cache"),
    "jax": tensorflow("jax_generator", ANY),
}
DRAWN = list(LOOPS)
LOOPS |= {
    name: Loop(**{"format": "images", "faults": (), **loop}) for name, (loop, _) in REPORTED.items()
}
