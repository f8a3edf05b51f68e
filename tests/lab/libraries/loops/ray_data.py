"""Ray Data. In the variant `actor`, an actor's second thread trains, as under Ray Train."""

import threading

import numpy
import ray

from script import SHARDS, decode, parse_options, shard_names, start_training


def prepare(batch):
    return {"image": numpy.stack([decode(jpeg) for jpeg in batch["jpeg"]]), "label": batch["label"]}


def train(options, dataset):
    from torch_model import Learner

    learner, watch = Learner(options), start_training(options)
    while True:
        for batch in dataset.iter_batches(batch_size=options.batch):
            with watch.step():
                learner.step(batch["image"], batch["label"])


@ray.remote(num_cpus=0)
class Worker:
    def start(self, options, shard):
        threading.Thread(target=train, args=(options, shard), daemon=True).start()


options = parse_options()
ray.init(num_cpus=options.workers, object_store_memory=100 << 20, include_dashboard=False)
files = shard_names(options.data, "parquet")
dataset = ray.data.read_parquet(files, override_num_blocks=SHARDS).map_batches(prepare)
if options.variant == "actor":
    worker, [shard] = Worker.remote(), dataset.streaming_split(1)
    ray.get(worker.start.remote(options, shard))
    threading.Event().wait()
else:
    train(options, dataset)
