"""An evaluation as one HTML page that needs no other file, no script and no network."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from models.networks.imaging import ImageNetwork
from models.networks.saved import write_atomically
from models.training import figures, insides
from models.training.results import Exhibit, Results, Row, Spread, snr_name

MEASURES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "type_accuracy": "Fault type",
    "unknown": "Unknown",
    "forced_accuracy": "Accuracy, never abstaining",
    "calibration_error": "Calibration error",
}
HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>bearingwatch evaluation</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; color: #222 }
h2 { border-top: 1px solid #ccc; padding-top: .8em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #e4e4e4; text-align: right }
th:first-child, td:first-child { text-align: left }
figure { display: inline-table; margin: 1em 1em 1em 0; vertical-align: top }
figcaption { display: table-caption; caption-side: bottom; color: #555; font-size: 90% }
img { max-width: 100% }
</style>
<h1>bearingwatch evaluation</h1>"""


def write_report(path: Path, results: Results, exhibits: Sequence[Exhibit]) -> None:
    with figures.drawing():
        parts = [HEAD, *_overview(results)]
        if exhibits:
            parts += _signals(exhibits[0])
        for exhibit in exhibits:
            parts += _network(exhibit, results)
    write_atomically(path, "\n".join(parts).encode(errors="replace"))


def _overview(results: Results) -> Iterator[str]:
    yield _text("p", f"Data: {results.data}. Protocol: {results.protocol}. Recipe: {results.recipe}.")
    yield _text("h2", "Scores")
    yield _figure(figures.accuracy_against_snr(results.summary), "Accuracy against SNR.")
    yield _text("p", "In percent: the mean ± the deviation over seeds and folds. Unknown counts as wrong.")
    yield _table(["Network", "SNR", "Runs", *MEASURES.values()], map(_cells, results.summary))
    if results.foreign:
        yield _text("h2", "Other recordings")
        yield _text("p", "The right answer to these is unknown.")
        yield _table(
            ["Network", "Source", "Windows", "Given a label, %"],
            ([row.variant, row.source, row.windows, f"{100 * row.labelled:.2f}"] for row in results.foreign),
        )
    if trained := [run for run in results.runs if run.curve]:
        yield _text("h2", "Training")
        yield _figure(figures.loss_curves(trained), "Loss curves of every run.")


def _signals(exhibit: Exhibit) -> Iterator[str]:
    shown, names = _one_of_each_class(exhibit)
    yield _text("h2", "Signals")
    yield _figure(
        insides.scalograms(exhibit.windows[shown], names, exhibit.card.sample_rate_hz),
        f"Morlet scalograms of test windows ({snr_name(exhibit.snr_db)}).",
    )


def _network(exhibit: Exhibit, results: Results) -> Iterator[str]:
    variant, card, network, snr_db, windows, targets = exhibit
    scores = (score for run in results.runs if run.variant == variant for score in run.scores)
    confusion = next(score.confusion for score in scores if score.snr_db == snr_db)
    shown, names = _one_of_each_class(exhibit)
    yield _text("h2", f"{variant}, first run, {snr_name(snr_db)}")
    yield _figure(figures.confusion_matrix(confusion, card.labels), "Confusion matrix, in % of each row.")
    yield _figure(
        insides.tsne(network, windows, targets, card.labels),
        f"t-SNE of the last convolution's features for {len(windows)} test windows.",
    )
    yield _figure(
        insides.first_layer_maps(network, windows[shown[:2]], names[:2]),
        "First-layer feature maps; those of an image lie on their side.",
    )
    if isinstance(network, ImageNetwork):
        yield _figure(
            insides.attention_maps(network, windows[shown], names),
            "Attention maps, with frequency upwards. Left: the network's input. Next: where the last "
            "convolution speaks for the chosen label (Grad-CAM). Last, with spatial attention: the mean of "
            "its gates, red where they amplify and blue where they damp.",
        )


def _one_of_each_class(exhibit: Exhibit) -> tuple[list[int], list[str]]:
    """Windows' positions and labels. A healthy class comes first, and the others follow."""
    card, targets = exhibit.card, exhibit.targets.tolist()
    order = sorted(set(targets), key=lambda target: (card.conditions[target] != "healthy", target))
    shown = order[: figures.MAX_NAMED_CLASSES]
    return [targets.index(target) for target in shown], [card.labels[target] for target in shown]


def _cells(row: Row) -> list[object]:
    def percent(spread: Spread) -> str:
        return f"{100 * spread.mean:.2f}" + (f" ± {100 * spread.deviation:.2f}" if row.runs > 1 else "")

    measures = (percent(getattr(row, name)) for name in MEASURES)
    return [row.variant, snr_name(row.snr_db), row.runs, *measures]


def _text(tag: str, text: object) -> str:
    return f"<{tag}>{escape(str(text))}</{tag}>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(_text("th", heading) for heading in headings)]
    lines += ["".join(_text("td", cell) for cell in row) for row in rows]
    return "<table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _figure(figure: Figure, caption: str) -> str:
    image = f'<img src="{figures.data_url(figure)}" alt="{escape(caption)}">'
    return f"<figure>{image}{_text('figcaption', caption)}</figure>"
