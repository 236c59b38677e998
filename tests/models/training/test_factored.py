import msgspec
import pytest
import torch

from models.base.card import load_card
from models.networks import ONE_DIMENSIONAL, build
from models.networks.prepare import prepare
from models.training.factored import Factored

CARD = msgspec.structs.replace(load_card("mcfcnn"), equaliser_db=())


@pytest.fixture
def windows():
    torch.manual_seed(0)
    return prepare(torch.randn(4, 2048), CARD)


def test_mcfcnn_has_the_papers_size(windows):
    network = build("mcfcnn", 10, {})
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(255_000, rel=0.01)
    assert network.features(windows).shape == (4, 192)


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize("architecture", ONE_DIMENSIONAL)
@torch.no_grad()
def test_the_plain_network_computes_what_was_trained(windows, architecture, rank):
    factored = Factored(build(architecture, 10, {}), rank)
    for weight in factored.parameters():
        weight += 0.01 * torch.randn_like(weight)
    torch.testing.assert_close(factored(windows), factored.finish()(windows), atol=1e-3, rtol=0)


@torch.no_grad()
def test_the_cards_equaliser_is_the_one_that_was_trained(windows):
    factored = Factored(build("qcnn", 10, {}), 2)
    factored.equaliser_db = torch.nn.Parameter(5 * torch.randn(CARD.bins))
    card = msgspec.structs.replace(CARD, equaliser_db=tuple(factored.equaliser_db.tolist()))
    torch.testing.assert_close(
        factored(windows), factored.finish()(prepare(windows, card)), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("architecture", ONE_DIMENSIONAL)
@torch.no_grad()
def test_ending_the_bypass_changes_nothing(windows, architecture):
    factored = Factored(build(architecture, 10, {}), 2)
    factored.start_as_filter_bank(torch.linspace(0.02, 0.38, 16))
    # The unused branches start at a thousandth, not at zero, where they would get no gradient.
    torch.testing.assert_close(factored(windows), factored.finish()(windows), atol=0.02, rtol=0)
