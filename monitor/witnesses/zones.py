"""The velocity zones of ISO 20816-3, as a witness."""

from monitor.domain.opinions import Finding, Level
from monitor.domain.setup import MachineClass
from monitor.witnesses.hold import level_of

# The A/B, B/C and C/D boundaries in mm/s RMS, as predictive-maintenance-mcp quotes ISO 10816-3:2009.
BOUNDARIES: dict[MachineClass, tuple[float, float, float]] = {
    "group1-rigid": (2.3, 4.5, 7.1),
    "group1-flexible": (3.5, 7.1, 11.0),
    "group2-rigid": (1.4, 2.8, 4.5),
    "group2-flexible": (2.3, 4.5, 7.1),
}
SLOWEST_RPM = 120  # the standard covers nothing slower


def band_low_hz(rpm: float) -> float:
    return 2 if rpm <= 600 else 10


def judge_zone(velocity_mm_s: float, machine_class: MachineClass, standing: Level) -> Finding:
    """Zone C is a warning and zone D an alarm."""
    _, zone_c, zone_d = boundaries = BOUNDARIES[machine_class]
    zone = "ABCD"[sum(velocity_mm_s >= boundary for boundary in boundaries)]
    reason = (
        f"velocity is {velocity_mm_s:.1f} mm/s RMS, in ISO 20816-3 zone {zone} "
        f"(C begins at {zone_c}, D at {zone_d})"
    )
    return Finding(
        "zone",
        level_of(velocity_mm_s, zone_c, zone_d, standing, 0.1 * zone_c),
        reason,
        strength=velocity_mm_s,
    )
