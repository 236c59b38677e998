"""Every witness. Each hears those before it, and the first to name an element is believed."""

from monitor.witnesses.classifier import ClassifierWitness
from monitor.witnesses.evidence.witness import EvidenceWitness
from monitor.witnesses.history.witness import HistoryWitness
from monitor.witnesses.impacts import ImpactsWitness
from monitor.witnesses.protocol import Witness
from monitor.witnesses.zone import ZoneWitness

WITNESSES: list[type[Witness]] = [
    EvidenceWitness,
    ClassifierWitness,
    ZoneWitness,
    ImpactsWitness,
    HistoryWitness,
]
