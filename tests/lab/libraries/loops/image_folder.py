"""torchvision's ImageFolder behind a DataLoader."""

from torchvision import datasets, transforms

from script import SIDE, parse_options
from torch_model import data_loader, train


def images(options):
    steps = [
        transforms.Resize(SIDE),
        transforms.CenterCrop(SIDE),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
    ]
    return datasets.ImageFolder(options.data, transforms.Compose(steps))


if __name__ == "__main__":
    options = parse_options()
    train(options, data_loader(images(options), options))
