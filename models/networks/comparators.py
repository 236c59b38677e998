"""The second paper's other networks, from timm. They need the `comparators` extra."""

from collections.abc import Sequence

from models.base.errors import InputError
from models.networks.imaging import ImageNetwork

# timm's checkpoint, and the shortest side of an image that survives the network's pooling.
COMPARATORS = {
    "resnet-18": ("resnet18.a1_in1k", 1),
    "resnet-50": ("resnet50.a1_in1k", 1),
    "vgg-16": ("vgg16.tv_in1k", 32),
    "vgg-19": ("vgg19.tv_in1k", 32),
    "inception-v3": ("inception_v3.tv_in1k", 75),
}


def comparator(
    name: str, classes: int, front_end: str = "morlet", image: Sequence[int] = (260, 260)
) -> ImageNetwork:
    checkpoint, shortest = COMPARATORS[name]
    if min(image) < shortest:
        raise ValueError(f"both sides of the image must be at least {shortest}")
    try:
        import timm
    except (ImportError, RuntimeError) as error:  # RuntimeError: a torchvision built for another torch
        raise InputError(f"{name} needs timm ({error}); pip install '.[comparators]'") from error
    backbone = timm.create_model(checkpoint, num_classes=0)
    return ImageNetwork(classes, backbone, backbone.head_hidden_size, checkpoint, front_end, image)
