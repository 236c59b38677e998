"""MCFCNN and its relatives in a form that trains several times faster, and gives back the plain weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.networks.mcfcnn import MCFCNN, Block, ChannelAttention, MultiScale, QConv
from models.networks.prepare import equalise, sharpened


class Factored(nn.Module):
    """Trains `network` in place, apart from its wide layer's weights, which `finish` writes back.

    The wide layer's 32 inputs all derive from five samples, so `rank` mixtures of them are enough. Its
    weights are held as those mixtures (`bases`: one for Wr and Wg, one for Wb) and a kernel on each. The
    runtime finds the same rank again. With no `rank` the weights are the paper's, unconstrained.
    """

    def __init__(self, network: MCFCNN, rank: int | None) -> None:
        super().__init__()
        self.network = network
        self.bypass = False  # see `start_as_filter_bank`
        self.settled = False  # whether the blocks' batch norms keep their statistics, and use those
        self.equaliser_db: nn.Parameter | None = None  # when set, it is applied first, and learned
        self.wide = nn.ParameterDict()
        self.bases = nn.ParameterDict()
        weights = {name: conv.weight.detach() for name, conv in _terms(self._blocks[0]).items()}
        for name, weight in weights.items():
            if rank is not None and rank < weight.shape[1]:
                if name != "g":
                    sharing = [weights[other] for other in weights if _basis(other) == name]
                    filters = torch.cat(sharing).mT.flatten(0, 1)
                    self.bases[name] = torch.linalg.svd(filters, full_matrices=False).Vh[:rank].clone()
                weight = self.bases[_basis(name)].detach() @ weight
            self.wide[name] = weight.clone()

    @property
    def _blocks(self) -> list[Block]:
        return [block for block in self.network.blocks if isinstance(block, Block)]

    @torch.no_grad()
    def start_as_filter_bank(self, centres: Tensor) -> None:
        """Make the wide layer measure the power in 16 bands (`centres`, in cycles a sample) of the input.

        The stages before it are set to hand the input on unchanged, and the later convolutions start out
        linear. While `bypass` is set, those stages and quadratic terms are skipped, as they change nothing
        yet and hold most of the work.
        """
        for kernel in self.wide.values():
            kernel.zero_()
        taps = torch.arange(64) - 31.5
        filters = (2 * torch.pi * centres[:, None] * taps).cos() * (torch.pi * taps / 80).cos()
        for name, conv in _terms(self._blocks[0]).items():
            if name != "b" and conv.bias is not None:
                self.wide[name][:, 0] = 0.6 * functional.normalize(filters)
                conv.bias.zero_()
        if self.bases:
            gain = _hand_on(self.network)
            for name, basis in self.bases.items():  # x is relu(x) - relu(-x), and x² the sum of their squares
                basis.normal_(std=basis.shape[1] ** -0.5)
                basis[0] = 0
                basis[0, :2] = torch.tensor([1, -1]) / gain if name == "r" else gain**-2
        self.bypass = True

    def forward(self, windows: Tensor) -> Tensor:
        first, *rest = self._blocks
        if self.equaliser_db is not None:
            spectrum = sharpened(torch.fft.rfft(windows)[:, : len(self.equaliser_db)])
            windows = equalise(spectrum, 10 ** (self.equaliser_db / 20), windows.shape[1]).nan_to_num(0, 0, 0)
        x = windows[:, None]
        if not self.bypass:
            x = self.network.attention(self.network.stem(x))
        terms = _terms(first)
        inputs = {name: self._phases(name, x.square() if name == "b" else x) for name in terms if name != "g"}
        outputs = []
        for name, conv in terms.items():
            kernel = self.wide[name][:, :1] if self.bypass else self.wide[name]
            kernel = kernel.mT.reshape(len(kernel), 1, 8, -1).permute(0, 3, 1, 2)
            outputs.append(functional.conv2d(inputs[_basis(name)], kernel, conv.bias))
        x = _pool(first, outputs, self.settled)
        for block in rest:
            outputs = [
                functional.conv2d(
                    x * x if name == "b" else x,
                    conv.weight[:, :, None],
                    conv.bias,
                    1,
                    (0, int(conv.padding[0])),
                )
                for name, conv in _terms(block).items()
                if name == "r" or not self.bypass
            ]
            x = _pool(block, outputs, self.settled)
        logits: Tensor = self.network.head(x.flatten(1))
        return logits

    def _phases(self, name: str, x: Tensor) -> Tensor:
        """A stride of 8 is a stride of 1 over 8 phases, as channels: (n, 8 × mixtures, 1, time / 8)."""
        if self.bases and not self.bypass:
            x = self.bases[name].expand(len(x), -1, -1) @ x
        x = functional.pad(x.mT, (0, 0, 28, 28))
        return x.reshape(len(x), 1, -1, 8 * x.shape[2]).permute(0, 3, 1, 2)

    @torch.no_grad()
    def finish(self) -> MCFCNN:
        for name, conv in _terms(self._blocks[0]).items():
            kernel = self.wide[name]
            conv.weight.copy_(self.bases[_basis(name)].T @ kernel if self.bases else kernel)
        return self.network


def _terms(block: Block) -> dict[str, nn.Conv1d]:
    conv = block.conv
    if isinstance(conv, QConv):
        return {"r": conv.r, "g": conv.g, "b": conv.b}
    assert isinstance(conv, nn.Conv1d)
    return {"r": conv}


def _basis(term: str) -> str:
    return "r" if term == "g" else term


def _pool(block: Block, terms: list[Tensor], settled: bool) -> Tensor:
    """The rest of `Block.forward`, on channels-last maps, for which the CPU's convolutions are made."""
    x = terms[0] * terms[1] + terms[2] if len(terms) > 1 else terms[0]
    norm = block.norm
    adapt = norm.training and not settled
    x = functional.batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias, adapt)
    earlier, later = torch.unflatten(x.permute(0, 2, 3, 1), 2, (-1, 2)).unbind(3)
    return (
        (earlier + (later - earlier).relu()).relu().permute(0, 3, 1, 2)
    )  # the maximum, with a fast gradient


def _hand_on(network: MCFCNN) -> float:
    """Make the first two channels into the wide layer relu(x) and relu(-x), times the gain returned.

    A prepared window has no mean and a power of 1, so batch norms leave it as it is.
    """
    parameters = dict(network.stem.named_parameters())
    signs = torch.tensor([1.0, -1.0])
    if isinstance(network.stem, MultiScale):
        for branch in 1, 2, 3:
            parameters[f"branches.{branch}.1.weight"][:2] = 1e-3
        stages = {"branches.0.0": signs[:, None], "widen.0": signs[:, None] * signs}
    else:
        stages = {"0": signs[:, None]}
    for conv, centre_taps in stages.items():
        parameters[f"{conv}.bias"][:2] = 0
        parameters[f"{conv}.weight"][:2] = 0
        parameters[f"{conv}.weight"][:2, : centre_taps.shape[1], 1] = centre_taps
    if not isinstance(network.attention, ChannelAttention):
        return 1.0
    for parameter in network.attention.gate[2].parameters():
        parameter[:2] = 0
    return 0.5
