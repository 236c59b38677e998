"""The velocity zones of ISO 20816-3. Zone C is a warning, and zone D an alarm."""

import math

from monitor.domain.opinions import Abstention, Level, Opinion
from monitor.domain.setup import MachineClass
from monitor.witnesses.protocol import Look, Rule, Witness, level_of

# The A/B, B/C and C/D boundaries in mm/s RMS, as predictive-maintenance-mcp quotes ISO 10816-3:2009.
BOUNDARIES: dict[MachineClass, tuple[float, float, float]] = {
    "group1-rigid": (2.3, 4.5, 7.1),
    "group1-flexible": (3.5, 7.1, 11.0),
    "group2-rigid": (1.4, 2.8, 4.5),
    "group2-flexible": (2.3, 4.5, 7.1),
}
MOST_LENIENT: MachineClass = "group1-flexible"
ISO_SLOWEST_RPM = 120  # the standard covers nothing slower
DEADBAND_SHARE = 0.1  # of the warning limit


def band_low_hz(rpm: float | None) -> float:
    return 2 if rpm and rpm <= 600 else 10


class ZoneWitness(Witness):
    name, title = "zone", "Velocity zone"
    vouches = False  # a damaged bearing can sit in zone A
    rule = Rule(needed=4)

    @property
    def basis(self) -> str:
        return self.setup.machine_class or MOST_LENIENT

    def judge(self, look: Look, probed: None, standing: Level) -> Opinion | Abstention:
        now, rpm = look.now.spectral, look.condition.rpm or self.setup.nominal_rpm
        if not self.setup.unit_known:
            return Abstention("velocity needs the samples' unit")
        if (rpm or math.inf) < ISO_SLOWEST_RPM:
            return Abstention(f"ISO 20816-3 covers nothing under {ISO_SLOWEST_RPM} rpm")
        _, zone_c, zone_d = boundaries = BOUNDARIES[self.setup.machine_class or MOST_LENIENT]
        zone = "ABCD"[sum(now.velocity >= boundary for boundary in boundaries)]
        reason = (
            f"velocity is {'' if now.whole_band else 'at least '}{now.velocity:.1f} mm/s RMS, in ISO 20816-3 "
            f"zone {zone} {'' if self.setup.machine_class else 'of the most lenient class '}"
            f"(C begins at {zone_c}, D at {zone_d})"
        )
        return Opinion(
            level_of(now.velocity, zone_c, zone_d, standing, DEADBAND_SHARE * zone_c),
            reason,
            strength=now.velocity,
            partial="" if now.whole_band else f"the capture lacks part of {band_low_hz(rpm)} to 1000 Hz",
        )
