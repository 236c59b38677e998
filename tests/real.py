"""The real recordings in BEARINGWATCH_DATA, for tests and benchmarks."""

import csv
from dataclasses import dataclass
from functools import cache

import numpy as np

from models.data.recordings import Recording, read_recording

ELEMENTS = "inner", "outer", "ball", "cage"
FEMTO_RPM = {"1": 1800, "2": 1650, "3": 1500}


@dataclass(frozen=True)
class Record:
    name: str
    condition: str
    grade: str
    samples: np.ndarray
    rate_hz: float
    unit: str | None
    rpm: float
    orders: dict | None

    @property
    def recording(self):
        return Recording(self.samples.astype(np.float32), self.rate_hz, None, self.unit, "")


@cache
def labelled(data, listing="records.csv"):
    records = []
    for row in csv.DictReader((data / listing).read_text().splitlines()):
        rate_hz = float(row["rate_hz"])
        read = read_recording(data / row["file"], rate_hz, row.get("variable") or row["channel"])
        orders = {element: float(row[f"{element}_order"]) for element in ELEMENTS if row[f"{element}_order"]}
        labels = row["file"], row["condition"], row.get("grade", "")
        records.append(Record(*labels, read.samples, rate_hz, read.unit, float(row["rpm"]), orders or None))
    return records


def every_record(data):
    return labelled(data) + labelled(data, "more-records.csv")


def ims_life(data, bearing=0):
    """Every fourth snapshot, named by its number; so they are 2,400 s apart."""
    with np.load(data / "ims" / "set2.npz") as archive:
        snapshots = zip(archive["index"].tolist(), archive["milli_g"][:, bearing], strict=True)
    return [
        (str(at), Recording(milli_g / np.float32(1000), 20480, None, "g", "")) for at, milli_g in snapshots
    ]


def femto_lives(data):
    """Each life's speed and its snapshots, which are 20 s apart."""
    lives = {}
    for path in sorted((data / "femto").glob("*.npz")):
        with np.load(path) as archive:
            bursts = [Recording(each / np.float32(100), 25600, None, "g", "") for each in archive["centi_g"]]
        lives[path.stem] = FEMTO_RPM[path.stem[0]], [(str(at), burst) for at, burst in enumerate(bursts)]
    return lives
