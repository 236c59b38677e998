"""Whether a capture in which a fault no longer shows is proof of a repair."""

from monitor.core.hold import Hold
from monitor.domain.clock import SECOND_NS
from monitor.domain.opinions import Condition, Opinion
from monitor.witnesses.likeness import ALIKE, alike, is_same_machine, tones_have_grown

RISEN = 1.3  # times its level when damaged, which a repaired bearing does not reach
# The envelope level is also set against what it was when the bearing was sound.
STILL_LOUD = 2.5  # times higher: the damage has changed its form
TOO_QUIET = 3  # times lower: the machine may not be running
MUFFLED = 2.5  # times lower: the sensor may have come loose


def why_no_proof(hold: Hold, opinion: Opinion, basis: str, usual: Condition | None) -> str:
    """Why a milder opinion does not show a repair; empty if it does. `usual` is from before the alert."""
    raised, now = hold.opinion, opinion.condition
    assert raised and now
    if not (then := raised.condition):  # the store's first format kept none
        return "it was raised before the upgrade, which could not record how the machine then ran"
    if hold.basis != basis:
        return "the settings have changed since"
    if not alike(now.rpm, then.rpm):
        return f"it was raised {f'at {then.rpm:.0f} rpm' if then.rpm else 'with no measured speed'}"
    if now.rate_hz * ALIKE < then.rate_hz:
        return f"it was raised in signal sampled at {then.rate_hz:g} Hz"
    if opinion.partial and not (raised.partial and now.length_s * ALIKE >= then.length_s):
        return opinion.partial
    if now.rms > RISEN * then.rms or now.envelope > RISEN * then.envelope:
        return "vibration has risen since"
    sound = usual if usual and alike(now.rpm, usual.rpm) else None
    left = min(now.rms / then.rms, now.envelope / then.envelope)
    if left > RISEN * raised.rest and not (sound and now.envelope <= RISEN * sound.envelope):
        return "noise has taken the place of the defect's lines"
    if opinion.time_ns - hold.seen_ns < 2 * hold.hidden_s * SECOND_NS:
        return "it has cleared and come back before, so it must stay away twice as long"
    return _why_unlike(now, then, sound)


def _why_unlike(now: Condition, damaged: Condition, sound: Condition | None) -> str:
    """Why this is not the machine that was damaged, running as it did when it was sound; empty if it is."""
    if sound and now.envelope > STILL_LOUD * sound.envelope and not tones_have_grown(sound, now):
        return f"the envelope level is still {now.envelope / sound.envelope:.1f} times what it was before"
    as_sound = sound and TOO_QUIET * now.envelope >= sound.envelope and is_same_machine(sound, now)
    if not (as_sound or is_same_machine(damaged, now)):
        return "the machine's own tones are not as they were"
    if sound and MUFFLED * now.envelope < sound.envelope:
        return "high frequencies are far fainter than before the fault; check the sensor's mounting"
    return ""
