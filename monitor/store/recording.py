"""The MAT file that `record` saves and the page offers for download."""

from pathlib import Path
from typing import BinaryIO

from scipy.io import savemat

from models.base.arrays import Samples
from monitor.domain.names import SensorId

FILE_VERSION = 1


def write_recording(
    file: Path | BinaryIO,
    sensor: SensorId,
    samples: Samples,
    rate_hz: float,
    unit_known: bool,
    rpm: float | None,
) -> None:
    variables = {
        "version": FILE_VERSION,
        "samples": samples,
        "rate_hz": rate_hz,
        "unit": "g" if unit_known else "counts",
        "sensor": str(sensor),
    }
    if rpm is not None:
        variables["rpm"] = rpm
    savemat(file, variables, appendmat=False, oned_as="column")
