"""Measures saved models, or trains and measures recipes under a protocol."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from models.base.card import Card
from models.base.errors import InputError
from models.data.conditions import conditions_of
from models.data.dataset import Dataset, Signal
from models.data.splits import PROTOCOLS, Split, by_time, usable, window_span
from models.networks.saved import load_model
from models.runtime.classifier import Classifier
from models.runtime.load import load_classifier
from models.training.bank import Bank, at_model_rate
from models.training.recipe import Recipe, draft_card
from models.training.results import Exhibit, Foreign, Results, Row, Run, Score, Spread, snr_name
from models.training.scoring import noisy_windows, score, score_network, seeded_noise
from models.training.trainer import train_network

EXHIBITED = 300  # windows
NOISE_WINDOWS = 2000
FOREIGN_SNRS_DB = (None, 0.0, -6.0)


@dataclass
class Evaluation:
    dataset: Dataset
    protocol: str
    snrs_db: Sequence[float | None]
    seeds: int
    per_class: int | None  # test windows; None is every separate one
    device: torch.device
    labels: tuple[str, ...] = ()
    runs: list[Run] = field(default_factory=list)
    foreign: list[Foreign] = field(default_factory=list)
    exhibits: dict[str, Exhibit] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise InputError(f"--protocol {self.protocol}: use one of {', '.join(PROTOCOLS)}")
        self.snrs_db = sorted(set(self.snrs_db), key=lambda snr_db: np.inf if snr_db is None else snr_db)

    def measure_model(self, name: str, foreign: Sequence[Signal]) -> None:
        """Score a saved model as the daemon runs it. Seeds change only the noise."""
        card, network, _ = load_model(name)
        if missing := [label for label in self.dataset.labels if label not in card.labels]:
            raise InputError(f"model {name} has no class {missing[0]!r}; its are {', '.join(card.labels)}")
        if self.labels not in ((), card.labels):
            raise InputError(f"model {name} has other classes than the one before; evaluate them apart")
        classifier = load_classifier(name, self.device.type)
        bank = Bank.of(by_time(self.dataset, card).test, card)
        windows, targets = bank.spread(self.per_class)
        for seed in range(self.seeds):
            scores = [
                score(classifier.classify(seeded_noise(windows, snr_db, seed).numpy()), targets, card, snr_db)
                for snr_db in self.snrs_db
            ]
            self._keep(Run(name, seed, "", 0, 0, [], scores), card, network, bank)

        sources: dict[str, list[Signal]] = defaultdict(list)
        for signal in usable(foreign, card):
            sources[signal.label].append(signal)
        if others := self.dataset.other_sensors:
            sources["other sensors"] = by_time(replace(self.dataset, signals=list(others)), card).test
        for source, signals in sources.items():
            windows = torch.cat([_tiled(signal, card) for signal in signals])
            for snr_db in FOREIGN_SNRS_DB:
                self._count(
                    name, f"{source}, {snr_name(snr_db)}", classifier, seeded_noise(windows, snr_db, 0)
                )
        self._count(
            name, "white noise", classifier, seeded_noise(torch.zeros(NOISE_WINDOWS, card.segment), 0, 1)
        )

    def measure_recipe(self, variant: str, recipe: Recipe) -> None:
        """Train for every seed and fold. A paper's recipe also trains anew at every SNR, as the papers do."""
        card = draft_card(recipe.architecture, recipe, self.dataset, {})
        for seed in range(self.seeds):
            for split in PROTOCOLS[self.protocol](self.dataset, card, seed):
                seeded = msgspec.structs.replace(recipe, seed=seed)
                if recipe.name == "ours":
                    self._train(variant, seeded, card, split, self.snrs_db)
                    continue
                for snr_db in self.snrs_db:
                    self._train(
                        variant, msgspec.structs.replace(seeded, snr_db=snr_db), card, split, [snr_db]
                    )

    def results(self, recipe_name: str) -> Results:
        groups: dict[tuple[str, float | None], list[Score]] = defaultdict(list)
        for run in self.runs:
            for one in run.scores:
                groups[run.variant, one.snr_db].append(one)
        measures = [info.name for info in msgspec.structs.fields(Row) if info.type is Spread]
        summary = [
            Row(*key, len(scores), *(_spread([getattr(one, name) for one in scores]) for name in measures))
            for key, scores in groups.items()
        ]
        return Results(
            data=self.dataset.provenance.source,
            protocol=self.protocol,
            recipe=recipe_name,
            labels=self.labels,
            summary=summary,
            runs=self.runs,
            foreign=self.foreign,
        )

    def _count(self, variant: str, source: str, classifier: Classifier, windows: Tensor) -> None:
        known = classifier.classify(windows.numpy()).known
        self.foreign.append(Foreign(variant, source, len(known), float(known.mean())))

    def _train(
        self, variant: str, recipe: Recipe, card: Card, split: Split, snrs_db: Sequence[float | None]
    ) -> None:
        labels = tuple(dict.fromkeys(signal.label for signal in split.training))
        if set(labels) != set(card.labels):  # the protocol merged classes
            card = msgspec.structs.replace(card, labels=labels, conditions=conditions_of(labels, {}))
        noise = snr_name(recipe.snr_db) if recipe.name == "paper" else ""
        title = ", ".join(filter(None, [variant, split.fold, noise, f"seed {recipe.seed}"]))
        card, network, curve, cpu_s = train_network(recipe, card, split, self.device, title)
        bank = Bank.of(split.test, card)
        scores = [
            score_network(network, card, bank, self.per_class, snr_db, recipe.seed, self.device)
            for snr_db in snrs_db
        ]
        self._keep(
            Run(variant, recipe.seed, split.fold, recipe.steps, cpu_s, curve, scores), card, network, bank
        )

    def _keep(self, run: Run, card: Card, network: nn.Module, bank: Bank) -> None:
        self.labels = card.labels
        self.runs.append(run)
        if run.variant not in self.exhibits:
            snr_db = run.scores[0].snr_db
            per_class = min(self.per_class or EXHIBITED, max(2, EXHIBITED // len(card.labels)))
            shown = noisy_windows(bank, card, per_class, snr_db, run.seed)
            self.exhibits[run.variant] = Exhibit(run.variant, card, network.cpu(), snr_db, *shown)


def _tiled(signal: Signal, card: Card) -> Tensor:
    """Every window of a signal of power 1, side by side."""
    window_span(signal, card)
    samples = at_model_rate(signal, card)
    return (samples / samples.std()).unfold(0, card.segment, card.segment)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else 0.0)
