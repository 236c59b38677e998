"""Impacts and loud noise that no other witness accounts for.

A bearing's last stage, looseness and cavitation leave no lines. But sound machines can be very impulsive too,
so only size makes this a warning. Anything smaller keeps the verdict from healthy until it has proved steady.
"""

from monitor.domain.opinions import Level, Opinion
from monitor.witnesses.protocol import Look, Rule, Witness

IMPULSIVE = 4.0  # a typical kurtosis that Gaussian noise, at 3, doesn't reach by chance
IMPULSIVE_STEPS = 5.0  # the same for the steps between samples, which sound bearings take to about 4.5
LARGE_G = 0.5  # RMS. Sound test rigs with strong impacts stay under 0.4 g
STANDS_DOWN_TO = 0.8  # a warning stands down to this share of its limit


def is_impulsive(look: Look, margin: float = 1) -> bool:
    now = look.now
    return now.typical_kurtosis > margin * IMPULSIVE or now.step_kurtosis > margin * IMPULSIVE_STEPS


def is_large(look: Look, unit_known: bool, standing: Level) -> bool:
    """Whether impacts in this capture would be large in g. The machine's tones are no part of them."""
    now = look.condition
    power = max(now.rms**2 - sum(rms**2 for _, rms in (*now.tones, now.hums[0])), now.envelope**2)
    return unit_known and power**0.5 >= LARGE_G * (STANDS_DOWN_TO if standing else 1)


class ImpactsWitness(Witness):
    name, title = "impacts", "Impacts"
    vouches = False
    rule = Rule(needed=4)

    def judge(self, look: Look, probed: None, standing: Level) -> Opinion:
        now, unit_known = look.now, self.setup.unit_known
        kurtosis = max(now.typical_kurtosis, now.step_kurtosis)
        if any(opinion.element for opinion in look.heard):
            return Opinion(Level.HEALTHY, "a defect accounts for them")
        if is_impulsive(look):
            size = f", with peaks of {now.peak:.2g} g and {now.rms:.2g} g RMS" if unit_known else ""
            return Opinion(
                Level(is_large(look, unit_known, standing)),
                f"kurtosis is {kurtosis:.1f}{size}, and no defect accounts for it",
                strength=now.envelope,
                unexplained=True,
            )
        if unit_known and now.envelope >= LARGE_G:
            reason = f"high-frequency vibration is {now.envelope:.2g} g RMS, and no defect accounts for it"
            return Opinion(Level.HEALTHY, reason, unexplained=True)
        return Opinion(Level.HEALTHY, "none")
