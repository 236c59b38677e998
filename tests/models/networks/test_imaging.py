import sys

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from models.base.errors import InputError
from models.networks import build
from models.networks.comparators import COMPARATORS
from models.networks.layers import TrimmedConv

SMALL = {"image": [32, 4]}


@pytest.fixture(scope="module")
def plain():
    torch.manual_seed(0)
    return build("efficientnet", 3, SMALL)


def test_plain_network_has_the_published_size(plain):
    classifier = 1408 * 1000 + 1000
    assert sum(weight.numel() for weight in plain.backbone.parameters()) + classifier == 9_109_994


def test_attention_starts_neutral_and_then_learns(plain, tmp_path):
    save_file(plain.backbone.state_dict(), tmp_path / "model.safetensors")
    network = build("attention-efficientnet", 3, SMALL)
    network.load_imagenet(tmp_path)
    windows = torch.randn(8, 512)
    # In training mode, since batch statistics keep a random network's signal from dying away.
    features = network.features(windows)
    torch.testing.assert_close(features, plain.features(windows), atol=1e-2, rtol=0)
    features.square().sum().backward()
    block = network.backbone.blocks[2][1]
    assert block.se.max_gain.grad.any()
    assert block.spatial.conv.weight.grad.any()


@pytest.mark.parametrize("size", [(9, 1), (2, 2), (1, 1), (7, 8)])
@pytest.mark.parametrize("stride", [1, 2])
def test_trimming_taps_changes_nothing(size, stride):
    conv, maps = TrimmedConv(4, 4, 5, stride, groups=4), torch.randn(2, 4, *size)
    torch.testing.assert_close(conv(maps), functional.conv2d(maps, conv.weight, None, stride, 2, groups=4))


@pytest.mark.parametrize(
    "options",
    [{"image": [100000, 4]}, {"image": [64]}, {"image": "ab"}, {"image": [64, 0]}, {"front_end": "haar"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must"):
        build("attention-efficientnet", 3, options)


@pytest.mark.parametrize(
    "content", [None, b"not weights", {"other": torch.ones(1)}, {"bn1.bias": torch.ones(1)}]
)
def test_a_wrong_imagenet_folder_is_refused(plain, tmp_path, content):
    if isinstance(content, bytes):
        (tmp_path / "model.safetensors").write_bytes(content)
    elif content:
        save_file(content, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="timm/efficientnet_b2"):
        plain.load_imagenet(tmp_path)


def test_a_comparator_without_timm_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"pip install .\.\[comparators\]"):
        build("resnet-18", 3, {})


@pytest.mark.parametrize("architecture", ["efficientnet", "attention-efficientnet"])
def test_imagenet_outputs_equal_timms(architecture):
    timm = pytest.importorskip("timm")
    network = build(architecture, 3, {}).eval()
    network.load_imagenet(None)
    reference = timm.create_model(network.checkpoint, pretrained=True).eval()
    for size in [(260, 260), (256, 4)]:
        images = torch.randn(2, 3, *size, generator=torch.Generator().manual_seed(0))
        with torch.inference_mode():
            logits = reference.classifier(network.backbone(images))
            # Sums run in another order, so float32 rounding differs.
            torch.testing.assert_close(logits, reference(images), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", COMPARATORS)
def test_comparators_take_their_smallest_image(name):
    pytest.importorskip("timm")
    side = max(8, COMPARATORS[name][1])
    assert build(name, 3, {"image": [side, side]})(torch.randn(2, 1000)).shape == (2, 3)
