"""Whether a capture from a working sensor shows a running machine, and not hum, noise or a neighbour."""

from msgspec import Struct

from monitor.core.inspection import (
    NEARLY_ALL,
    Inspection,
    Screening,
    could_be_floor,
)
from monitor.core.usual import MUCH_QUIETER
from monitor.domain.opinions import Condition
from monitor.domain.setup import STANDSTILL_RPM, Setup
from monitor.domain.signal import Capture
from monitor.witnesses.impacts import IMPULSIVE
from monitor.witnesses.likeness import NOISIEST_FLOOR_G, alike, is_same_machine, keeps_its_tones

FLOOR_G = 0.005  # a turning machine shakes more than this; a good sensor's own noise is less
FLOOR_RPM = 600  # a slower shaft may be quieter in proportion
NEAR_MAINS = 0.01  # a shaft this close to the mains frequency can't be told from hum
TONES_SHOW_S = 1  # in a capture this long, a turning machine shows some tone
HIDDEN_TONE = 1 / 4  # so much of the RMS at the mains frequency may be a two-pole motor's own tone
UNFADED = 1.5  # times; a neighbour's tones are fainter than that
# Shares of the level at which the machine usually runs.
AS_USUAL = 1 / 2
STOPPED = 1 / 5
FAR_QUIETER = 1 / 15  # which shows a stop even with no unit


def screen(
    capture: Capture, seen: Inspection, now: Condition, usual: Condition | None, setup: Setup
) -> Screening:
    """For a capture in which `inspect` found no flaw."""
    assert seen.now
    rpm = capture.rpm or setup.nominal_rpm
    said_still = capture.rpm is not None and capture.rpm < STANDSTILL_RPM
    share = None
    if usual:
        share = now.rms / usual.rms / (min(now.rpm / usual.rpm, 1) ** 2 if now.rpm and usual.rpm else 1)
    floor_g = FLOOR_G * (1 if now.white or not rpm else min(rpm / FLOOR_RPM, 1))
    smooth = seen.now.typical_kurtosis < IMPULSIVE
    bare = not now.tones and (
        seen.coarse or (smooth and (now.white or (setup.unit_known and now.envelope < floor_g)))
    )
    signal = _Signal(now, rpm, said_still, share, smooth, bare, seen.coarse)
    signal.faint = setup.unit_known and now.rms < floor_g and (smooth or seen.coarse)
    screening = (
        _hum(signal, usual)
        or _floor(signal, setup)
        or _quiet(signal, usual, setup)
        or _coarse(signal)
        or _toneless(signal, setup)
    )
    if screening and screening.outcome == "stopped" and now.rpm:
        remark = f"although the measured speed is {now.rpm:.0f} rpm; check that the sensor is still mounted"
        return Screening("stopped", f"{screening.reason}, {remark}")
    remark = "the measured speed is zero, but the machine shakes as if running; check the speed signal"
    return screening or Screening("running", remark if said_still else "")


class _Signal(Struct):
    now: Condition
    rpm: float | None  # measured, or else nominal
    said_still: bool  # the measured speed is zero
    share: float | None  # of the usual level
    smooth: bool  # it has no impacts
    bare: bool  # it has no tones, impacts or resonances
    coarse: bool
    faint: bool = False  # under the level of any turning machine

    def is_under(self, share: float) -> bool:
        return self.share is not None and self.share < share

    def stopped(self) -> Screening:
        if self.said_still:
            return Screening("stopped", "the measured speed is zero")
        if self.is_under(AS_USUAL):
            return Screening(
                "stopped", f"vibration is at {100 * (self.share or 0):.2g}% of its running level"
            )
        return Screening("stopped", f"vibration is {self.now.rms:.2g} g RMS, a sensor's noise floor")


def _hum(signal: _Signal, usual: Condition | None) -> Screening | None:
    now, (hum_hz, hum) = signal.now, signal.now.hums[0]
    if now.tones or hum**2 < (1 / 2 if signal.bare else NEARLY_ALL) * now.rms**2:
        return None
    was_there = usual and hum < 2 * dict(usual.hums).get(hum_hz, usual.rms) and signal.is_under(AS_USUAL)
    if signal.faint or signal.said_still or was_there:
        return signal.stopped()
    reason = f"the signal is only {hum_hz:g} Hz mains hum; check the sensor's cable and earthing"
    if signal.rpm and abs(signal.rpm / 60 / hum_hz - 1) < NEAR_MAINS:  # it may be the shaft's own tone
        return Screening("doubtful", reason) if signal.bare or signal.is_under(AS_USUAL) else None
    if usual:
        return Screening("sensor_fault", reason)
    return Screening("unknown" if signal.rpm else "doubtful", f"{reason}, unless the machine is stopped")


def _floor(signal: _Signal, setup: Setup) -> Screening | None:
    now, should_be_still = signal.now, signal.said_still or signal.is_under(AS_USUAL)
    if signal.faint and not should_be_still and any(alike(60 * hz, signal.rpm or 0) for hz, _ in now.tones):
        reason = (
            f"the shaft shows, but {now.rms:.2g} g RMS is too faint to judge; check the sensor's mounting"
        )
        return Screening("doubtful", reason)
    only_noise = signal.bare and could_be_floor(now.rms, setup)
    if signal.faint or (only_noise and should_be_still):
        return signal.stopped()
    if only_noise and not signal.coarse:
        reason = "the signal is only featureless noise, like a sensor's own; check its mounting and range"
        return Screening("doubtful", f"{reason}, unless the machine is stopped")
    return None


def _quiet(signal: _Signal, usual: Condition | None, setup: Setup) -> Screening | None:
    now = signal.now
    if usual and (not signal.is_under(AS_USUAL) or _runs_quietly(signal, usual, setup)):
        return None
    if signal.said_still:
        if (setup.unit_known and now.rms < NOISIEST_FLOOR_G) or signal.is_under(STOPPED):
            return signal.stopped()
        if usual or not setup.unit_known:
            return Screening(
                "doubtful", "the measured speed is zero, but there is vibration; check the speed signal"
            )
    if not signal.is_under(AS_USUAL if signal.bare else MUCH_QUIETER):
        return None
    level, advice = signal.stopped().reason, "if it runs as usual after a repair or remounting, reset it"
    faint = signal.is_under(FAR_QUIETER)
    if setup.unit_known:
        faint = signal.is_under(STOPPED) and now.rms < NOISIEST_FLOOR_G / 2
    if faint and not any(alike(60 * hz, now.rpm) for hz, _ in now.tones):
        return Screening("stopped", f"{level}; {advice}" if now.tones else level)
    return Screening(
        "doubtful", f"{level} and its tones have faded, so the machine may have stopped or slowed; {advice}"
    )


def _runs_quietly(signal: _Signal, usual: Condition, setup: Setup) -> bool:
    """Whether a much quieter signal is still this machine's, as it is after a repair."""
    if signal.is_under(FAR_QUIETER) and could_be_floor(signal.now.rms, setup):
        return keeps_its_tones(usual, signal.now, UNFADED)
    return not signal.bare and is_same_machine(usual, signal.now)


def _toneless(signal: _Signal, setup: Setup) -> Screening | None:
    """A sensor's own noise may be coloured by its filter, and as loud as a quiet machine."""
    now = signal.now
    should_show = now.length_s >= TONES_SHOW_S and (signal.rpm or FLOOR_RPM) >= FLOOR_RPM
    quiet = setup.unit_known and now.rms < NOISIEST_FLOOR_G and signal.smooth
    if not (should_show and quiet) or now.tones or now.hums[0][1] > HIDDEN_TONE * now.rms:
        return None
    reason = "the signal is faint noise with none of a machine's tones; check the sensor and its mounting"
    return Screening("doubtful", f"{reason}, unless the machine is stopped")


def _coarse(signal: _Signal) -> Screening | None:
    reason = "the signal is only the converter's last few steps; narrow the sensor's range"
    return Screening("doubtful", f"{reason}, unless the machine is stopped") if signal.coarse else None
