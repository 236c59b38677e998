import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import torch
from torch import nn

from models.base.card import Card
from models.networks import build
from models.training.insides import grad_cam
from models.training.report import write_report
from models.training.results import Exhibit, Foreign, Point, Results, Row, Run, Score, Spread

MARKUP = "<script>x</script>"
LABELS = (MARKUP, r"_$\bad{$ 轴承", "healthy")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.words, self.images = set(), [], {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            kind, _, content = dict(attrs)["src"].partition(",")
            assert kind == "data:image/svg+xml;base64"
            self.images[dict(attrs)["alt"]] = ElementTree.fromstring(base64.b64decode(content))

    def handle_data(self, data):
        self.words.append(data)

    def texts_of(self, caption):
        (svg,) = (image for alt, image in self.images.items() if alt.startswith(caption))
        return list(svg.itertext())


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    torch.manual_seed(0)
    name, options = "attention-efficientnet", {"image": [32, 4]}
    card = Card(
        name="test",
        architecture=name,
        sample_rate_hz=12000,
        segment=256,
        band_hz=4800,
        labels=LABELS,
        conditions=("fault", "fault", "healthy"),
    )
    confusion = [[3, 0, 0, 1], [0, 0, 0, 0], [0, 0, 4, 0]]
    results = Results(
        data=MARKUP,
        protocol="time",
        recipe="best",
        labels=LABELS,
        summary=[Row(name, snr_db, 2, *[Spread(0.875, 0.01)] * 7) for snr_db in (None, -6)],
        runs=[Run(name, 0, "", 9, 1.0, [Point(9, 1.0, 1.2, 0.8)], [Score(-6, *[0.5] * 7, confusion)])],
        foreign=[Foreign(name, MARKUP, 10, 0.1)],
    )
    network = build(name, 3, options).eval()
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(path, results, [Exhibit(name, card, network, -6, torch.randn(6, 256), torch.arange(6) % 3)])
    return Page(path.read_text(encoding="utf-8"))


def test_the_page_holds_the_scores_and_every_figure(page):
    assert "87.50 ± 1.00" in page.words
    assert {"75.0", "25.0", "100", "unknown"} <= set(page.texts_of("Confusion"))
    for caption in ("Accuracy", "Loss", "t-SNE", "First-layer", "Morlet", "Attention"):
        assert page.texts_of(caption)


def test_names_stay_text(page):
    assert not page.tags & {"script", "link", "iframe"}
    assert MARKUP in page.words
    for caption in ("Confusion", "t-SNE", "Morlet", "Attention"):
        assert set(LABELS) <= set(page.texts_of(caption))


def test_grad_cam_marks_what_decides_the_label():
    network = build("efficientnet", 2, {"image": [8, 1]}).eval()
    network.backbone.forward_features = torch.clone
    network.head = nn.Identity()
    maps = torch.zeros(1, 2, 4, 1)
    maps[0, 0, 1], maps[0, 1, 3] = 1, 2
    assert grad_cam(network, maps).flatten().tolist() == [0, 0, 0, 0.5]
