"""Why defect evidence can't be sought in a capture, or could miss a defect there."""

from models.scorer.families import SLIP
from models.scorer.scorer import top_order
from models.signal.envelope import Spectra
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.witnesses.evidence.finding import orders_of, stated_rpm
from monitor.witnesses.protocol import too_slow

MIN_TURNS = 8  # with fewer, a defect's line can't be told from a shaft harmonic
CONCLUSIVE_TURNS = 14  # with fewer, even a plain defect often hides among its own sidebands
SAMPLES_PER_STRIKE = 5  # an envelope spectrum reaches a quarter of the sample rate, and needs a floor beyond
SAMPLES_PER_TURN = 16
MERGING_HZ = 600  # a housing rings for a millisecond or two after each strike
FILTERED = 1e-5  # no machine has so small a share of its power in the treble, but a low-pass filter leaves it


def obstacle(capture: Capture, setup: Setup) -> str:
    """Why the capture can't be searched; empty if it can."""
    rpm, orders = stated_rpm(capture, setup), orders_of(setup)
    if not rpm:
        return f"defect evidence needs the shaft speed{'' if orders else ' and the bearing type or orders'}"
    return _too_short(capture, rpm, MIN_TURNS) or _too_coarse(
        capture, rpm, orders.get("outer", top_order(orders))
    )


def why_partial(capture: Capture, spectra: Spectra, setup: Setup) -> str:
    """Why finding nothing in a capture that could be searched would not show health; empty if it would."""
    rpm, orders = stated_rpm(capture, setup), orders_of(setup)
    if not orders:
        return "defect evidence needs the bearing type or orders"
    if spectra.treble < FILTERED and not too_slow(capture):
        return "the signal has no high frequencies, where defects ring; widen the sensor's low-pass filter"
    if orders.get("outer", top_order(orders)) * rpm / 60 > MERGING_HZ:
        return f"at {rpm:g} rpm a defect's strikes run together, so only severe damage shows"
    return (
        _too_short(capture, rpm, CONCLUSIVE_TURNS)
        or too_slow(capture)
        or _too_coarse(capture, rpm, (1 + SLIP) * top_order(orders))
    )


def _too_coarse(capture: Capture, rpm: float, order: float) -> str:
    if capture.rate_hz >= max(SAMPLES_PER_STRIKE * order, SAMPLES_PER_TURN) * rpm / 60:
        return ""
    return f"{capture.rate_hz:g} Hz is too low a sample rate for defect evidence at {rpm:g} rpm"


def _too_short(capture: Capture, rpm: float, turns: int) -> str:
    if capture.length_s * rpm / 60 >= turns:
        return ""
    return (
        f"defect evidence needs {CONCLUSIVE_TURNS} shaft turns, or {CONCLUSIVE_TURNS * 60 / rpm:.2g} s at "
        f"{rpm:g} rpm, and the capture has {capture.length_s:.2g} s"
    )
