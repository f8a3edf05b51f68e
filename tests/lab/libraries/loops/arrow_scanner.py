"""pyarrow's scanner, over S3 or over files."""

import pyarrow.dataset
import pyarrow.fs

from script import FEATURES, endpoint_and_bucket, parse_options, shard_names, start_training
from torch_model import Learner

options = parse_options()
root, filesystem = options.data, None
if "://" in root:
    endpoint, root = endpoint_and_bucket(root)
    filesystem = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1")
dataset = pyarrow.dataset.dataset(shard_names(root, "parquet"), filesystem=filesystem)
learner, watch = Learner(options, inputs=FEATURES), start_training(options)
while True:
    for batch in dataset.to_batches(batch_size=options.batch):
        with watch.step():
            features = batch["features"].flatten().to_numpy().reshape(-1, FEATURES)
            learner.step(features.astype("float32"), batch["label"].to_pylist())
