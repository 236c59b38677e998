"""What the name of a column, a variable or a setting says: its unit, and the quantity that it stands for."""

import re
import unicodedata

from models.base.units import g_per_unit

# With no unit named, an interval counts as seconds only above this rate. A longer one could as well be in
# milliseconds, or count rows.
MIN_UNITLESS_HZ = 150

_SECONDS = {
    r"s|secs?|seconds?|sek|秒": 1.0,
    r"ms|msecs?|millis|milliseconds?": 1e-3,
    r"us|usecs?|micros|microseconds?": 1e-6,
    r"ns|nsecs?|nanos|nanoseconds?": 1e-9,
    r"min|minutes?": 60.0,
}
_VOLTS = re.compile(r"m?v|(milli)?volts?")
_OTHER_UNIT = re.compile(
    r"[°\ufffd]?[cf]|deg(rees?|[cf])?|dps|([mu]?m|in|deg|rad|[°\ufffd])/s(ec)?|\d*m?v/g|°|rad|[um]t|gauss|[hk]?pa|m?bar|psi|k?n|newtons?|nm|m?a|k?w|[mu]?m|mils?|ips|%|db[a-z]?"
    r"|k?hz|cpm|rpm"
)
_BRACKETED = re.compile(r"[(\[{<【\u3014]([^()\[\]{}<>【】\u3014\u3015]+)[)\]}>】\u3015]")
_SUFFIX = re.compile(r"(?:^|(?<=[_ /]))(?=(.{1,12})$)")

# These are matched against `words`.
TIME = re.compile(
    r"(x )?(t|ts|x value|(date|elapsed|rel[a-z]*|abs[a-z]*|unix|sample)? ?time ?(stamp)?s?|elapsed|epoch"
    r"|sec(ond)?s?|millis|micros|zeit(stempel)?|temps|tiempo|tempo|tijd|время|时间|時間|時刻|시간)\b"
)
COUNTER = re.compile(
    r"(index|idx|n|no|nr|row|seq(uence)?|counter|samples?|packet)( (id|no|num(ber)?|index))?$"
)
FREQUENCY = re.compile(r"(x )?(f|freq[a-z]*|frecuencia|fréquence|hz|cpm|orders?|频率|周波数)\b")
SPEED = re.compile(r".*\brpm\b")
RATE = re.compile(
    r"(fs|sr|odr|rate(?= k?hz)|(sampl(e|ing)|data|scan) ?(rate|freq[a-z]*)|abtast(rate|frequenz)|采样频?率)"
    r"( ?k?hz)?"
)
INTERVAL = re.compile(
    r"(dt|delta ?[tx]|(sampl(e|ing) ?|time ?|t ?|x ?(axis )?)?(interval|increment)|sampl(e|ing) ?period"
    r"|(time|x axis) ?step)( [mun]?s)?"
)
MAGNITUDE = re.compile(r".*\b(abs|absolute|magnitude|norm|resultant|total|vector|rms)\b")
ACCELERATION = re.compile(
    r"(a ?)?[xyz]( axis)?$|.*(\b(acc|acce?l[a-z]*|acc[xyz]|vib[a-z]*|g f(orce|[xyz])|beschl[a-z]*)\b|加速度)"
)
OTHER_QUANTITY = re.compile(
    r".*\b(temp|temperatur[ae]?|gyro?[xyz]?|gyroscope|mag[xyz]?|magnet[a-z]*|v?batt?(ery)?|humidity|pressure"
    r"|tacho?(meter)?|keyphasor|trigger$|speed|velocity|displacement|current|torque|(?<!g )force"
    r"|roll|pitch|yaw|label|class|status|flags?|id|date|hour|minute|rssi|lat(itude)?|lon(gitude)?|altitude)\b"
)
POSITION = re.compile(r".*\b(bearing|brg|shaft|housing|casing|n?de|side)\b")  # as in "high speed shaft"
SENSOR_KEY = re.compile(r"((sensor|device|node|channel|axis) )?(id|no|number|type)|channel|ch|axis")
GYROSCOPE_OR_COMPASS = re.compile(r"[gmw] ?[xyz]$")  # only beside ax, ay and az: alone, gx is in g


def words(name: str) -> str:
    """A name in lower case, without its brackets and punctuation: "AccelX_raw (g)" gives "accel x raw"."""
    bare = _BRACKETED.sub(" ", _plain(name))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", bare))).lower()


def unit_in(name: str) -> str:
    """The unit in a heading such as "x (m/s²)", "x_g" or "Time/ms", as `spelled` gives it; or nothing."""
    name = re.sub(r"(?i)milli[_ -]?g\b", "mg", _plain(name).strip())
    name = re.sub(r"(?i)(micro|centi|deci)[_ -]g\b|(?<=[a-z])(?=(?-i:[MUN]s)$)", "_", name)
    bracketed = [spelled(unit) for unit in _BRACKETED.findall(name)]
    # Without brackets, a single letter such as the A in "sensor A" is too weak a sign of another quantity.
    endings = [spelled(ending) for ending in _SUFFIX.findall(_BRACKETED.sub("", name).strip())]
    endings = [unit for unit in endings if "/" in unit or is_volts(unit) or not is_other_unit(unit)]
    units = [*bracketed, *endings, *re.findall("^(?:millis|micros|nanos|seconds)", name.lower())]
    return next(
        (unit for unit in units if g_per_unit(unit) or seconds_per_unit(unit) or is_other_unit(unit)), ""
    )


def spelled(unit: str) -> str:
    """A unit in one spelling, so that m/sec^2, m·s⁻² and mps2 are all m/s2."""
    unit = re.sub(r"[\s^*·.()\[\]]", "", _plain(unit).lower().replace("μ", "u"))
    unit = re.sub(r"^(mm|m|in)(/sec2|/s/s|[_p]?s[-−]?2)$", r"\1/s2", unit)
    return "g" if unit in ("g's", "gs", "gn", "g-force", "gpk") else unit


def seconds_per_unit(unit: str) -> float | None:
    return next((seconds for names, seconds in _SECONDS.items() if re.fullmatch(names, unit)), None)


def is_volts(unit: str) -> bool:
    return bool(_VOLTS.fullmatch(unit))


def is_other_unit(unit: str) -> bool:
    """Whether it is a unit that we know, but not one of acceleration or time."""
    return is_volts(unit) or bool(_OTHER_UNIT.fullmatch(unit))


def stated_rate(name: str, value: float, unit: str = "") -> float | None:
    """The rate in Hz that a setting gives, such as `fs` of 25.6 kHz or `dt` of 0.0001. None for any other."""
    key = words(name)
    unit = spelled(unit or "".join(_BRACKETED.findall(_plain(name))))
    if not 0 < value < float("inf"):
        return None
    if RATE.fullmatch(key) or (key == "rate" and unit):
        rate = re.fullmatch(r"(k?)(hz|sps|sa?/s|samples/s(ec)?)?", unit or "k" * key.endswith("khz"))
        return value * (1000 if rate[1] else 1) if rate else None
    if INTERVAL.fullmatch(key):
        if seconds := seconds_per_unit(unit or key.split()[-1]):
            return rounded_rate(1 / value / seconds)
        return rounded_rate(1 / value) if not unit and 1 / value > MIN_UNITLESS_HZ else None
    return None


def rounded_rate(rate_hz: float) -> float:
    """Intervals and time stamps are written with few digits, so 12,000 Hz would come out as 12000.05."""
    return float(f"{rate_hz:.5g}")


def _plain(text: str) -> str:
    """Full-width letters and superscripts become plain. A Windows code page has lost its µ and ² by now."""
    text = re.sub("(?<![a-zA-Z])\ufffd(?=[sgmT])", "u", re.sub("(?<=/s)\ufffd", "2", text))
    return unicodedata.normalize("NFKC", text).replace("\u2215", "/")
