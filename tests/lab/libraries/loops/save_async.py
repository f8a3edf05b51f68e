"""PyTorch's recipe for asynchronous checkpoints: each waits for the one before it."""

import torch.distributed.checkpoint as dcp

from image_folder import images
from script import parse_options, start_training
from torch_model import Learner, data_loader

options = parse_options()
loader, learner = data_loader(images(options), options), Learner(options)
watch, future = start_training(options), None
while True:
    for step, (inputs, labels) in enumerate(loader):
        with watch.step():
            learner.step(inputs, labels)
            if step % 10 == 9:
                with watch.phase("save"):
                    if future is not None:
                        future.result()
                    state = {"model": learner.model.state_dict()}
                    future = dcp.async_save(state, checkpoint_id=f"{options.output}/{step % 20}")
