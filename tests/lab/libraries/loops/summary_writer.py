"""TensorBoard's SummaryWriter, given a few scalars in each step."""

from torch.utils.tensorboard import SummaryWriter

from image_folder import images
from script import parse_options, start_training
from torch_model import Learner, data_loader

options = parse_options()
loader, learner = data_loader(images(options), options), Learner(options)
watch, writer = start_training(options), SummaryWriter(options.output)
while True:
    for step, (inputs, labels) in enumerate(loader):
        with watch.step():
            loss = learner.step(inputs, labels)
            with watch.phase("overhead"):
                writer.add_scalar("train/loss", loss, step)
                writer.add_scalar("train/rate", learner.optimizer.param_groups[0]["lr"], step)
                writer.add_scalar("train/samples", step * options.batch, step)
