"""Accelerate, accumulating gradients and evaluating now and then. A thread uploads a copy of the
weights, and a save is skipped while the last is under way.

After huggingface.co/docs/accelerate/usage_guides/gradient_accumulation, and the wish in
github.com/huggingface/transformers/issues/23419.
"""

import concurrent.futures
import copy
import io

import accelerate
import boto3
import torch

from image_folder import images
from script import endpoint_and_bucket, parse_options, start_training, wait_for_gpu
from torch_model import Classifier, data_loader

SAVE_EVERY, EVALUATE_EVERY, EVALUATION_BATCHES = 4, 16, 4


def upload(state, step):
    file = io.BytesIO()
    torch.save(state, file)
    s3.put_object(Bucket=bucket, Key=f"step-{step}.pt", Body=file.getvalue())


@torch.no_grad()
def evaluate():
    losses = []
    for batch in held_out:
        losses.append(accelerator.gather_for_metrics(model(*batch)).item())
        wait_for_gpu(options)
    return sum(losses) / len(losses)


options = parse_options()
endpoint, bucket = endpoint_and_bucket(options.output)
s3, uploader = boto3.client("s3", endpoint_url=endpoint), concurrent.futures.ThreadPoolExecutor(1)
accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
model, dataset = Classifier(), images(options)
validation = torch.utils.data.Subset(dataset, range(EVALUATION_BATCHES * options.batch))
held_out = list(torch.utils.data.DataLoader(validation, batch_size=options.batch))
model, optimizer, loader = accelerator.prepare(
    model, torch.optim.SGD(model.parameters(), lr=1e-3), data_loader(dataset, options)
)
watch, pending = start_training(options), None
while True:
    for step, (inputs, labels) in enumerate(loader, 1):
        with watch.step():
            with accelerator.accumulate(model):
                accelerator.backward(model(inputs, labels))
                optimizer.step()
                optimizer.zero_grad()
                wait_for_gpu(options)
            if step % EVALUATE_EVERY == 0:
                accelerator.print(f"step {step}: validation loss {evaluate():.3f}")
            if step % SAVE_EVERY == 0 and (pending is None or pending.done()):
                with watch.phase("save"):
                    if pending is not None:
                        pending.result()  # raises if the upload failed
                    state = copy.deepcopy(accelerator.get_state_dict(model))
                    pending = uploader.submit(upload, state, step)
