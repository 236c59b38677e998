"""Networks that turn a window into an image and classify that: a front end, a backbone and a head."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from models.base.errors import InputError
from models.networks.efficientnet import EfficientNetB2
from models.networks.frontends import FRONT_ENDS

HEIGHTS, WIDTHS = range(8, 513), range(1, 513)
DROPOUT = 0.3
WEIGHTS_FILE = "model.safetensors"
# The attention steps are not in ImageNet checkpoints, and older ones have no batch counters.
NOT_PRETRAINED = ("max_gain", "spatial.conv.weight", "num_batches_tracked")


class ImageNetwork(nn.Module):
    """`backbone` maps images to features (n, width); `checkpoint` is timm's name of its ImageNet weights."""

    def __init__(
        self,
        classes: int,
        backbone: nn.Module,
        width: int,
        checkpoint: str,
        front_end: str,
        image: Sequence[int],
    ) -> None:
        super().__init__()
        if front_end not in FRONT_ENDS:
            raise ValueError(f"front_end must be one of {', '.join(FRONT_ENDS)}")
        if len(image) != 2 or image[0] not in HEIGHTS or image[1] not in WIDTHS:
            raise ValueError(
                f"image must be a height from {HEIGHTS[0]} and a width, neither over {WIDTHS[-1]}"
            )
        self.checkpoint = checkpoint
        self.front_end = FRONT_ENDS[front_end]((int(image[0]), int(image[1])))
        self.backbone = backbone
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(width, classes))

    def images(self, windows: Tensor) -> Tensor:
        """(n, 3, height, width), in full precision: a weak line beside a strong one needs it."""
        with torch.autocast(windows.device.type, enabled=False):
            images: Tensor = self.front_end(windows)
        return images.contiguous(memory_format=torch.channels_last)

    def features(self, windows: Tensor) -> Tensor:
        features: Tensor = self.backbone(self.images(windows))
        return features

    def forward(self, windows: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(windows))
        return logits

    def load_imagenet(self, folder: Path | None) -> None:
        """Start the backbone from timm's checkpoint, in `folder` or else on Hugging Face."""
        path = folder / WEIGHTS_FILE if folder else _download(self.checkpoint)
        try:
            missing = self.backbone.load_state_dict(load_file(path), strict=False).missing_keys
        except (OSError, SafetensorError, RuntimeError) as error:
            problem = str(error)[:200]
        else:
            problem = next((f"no {key}" for key in missing if not key.endswith(NOT_PRETRAINED)), "")
        if problem:
            raise InputError(f"{path}: {problem}; it should be the {WEIGHTS_FILE} of timm/{self.checkpoint}")


def _download(checkpoint: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(f"timm/{checkpoint}", WEIGHTS_FILE))
    except (ImportError, OSError) as error:
        raise InputError(
            f"can't fetch timm/{checkpoint} from Hugging Face ({error}); pip install '.[train]' and go "
            f"online, or give --imagenet a folder that holds its {WEIGHTS_FILE}"
        ) from error


def efficientnet(
    classes: int, attention: bool = True, front_end: str = "sharp-morlet", image: Sequence[int] = (256, 4)
) -> ImageNetwork:
    backbone = EfficientNetB2(attention)
    return ImageNetwork(classes, backbone, backbone.num_features, "efficientnet_b2.ra_in1k", front_end, image)
