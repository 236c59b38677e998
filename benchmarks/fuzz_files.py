"""Reads damaged files of each format under a memory cap. Anything but a recording or a refusal is a failure.

python -m benchmarks.fuzz_files [--inputs 20000] [--seed 0] [FILE...]
"""

import argparse
import io
import logging
import random
import re
import resource
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from models.base.errors import InputError
from models.data.recordings import read_recordings
from tests import exports

MEMORY_CAP_BYTES = 2**31  # of address space
NUMBER = re.compile(rb"[-\d.eE+]+")
ODD_NUMBERS = (
    rb"0 -1 1 2 0.5 1e-300 1e38 1e308 1e999 nan inf 99999999999999999999 1,024 #N/A 23:59:59 XFD1048576"
)
ODD_BYTES = b"\0" * 4, b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\0\0\x80\x7f", b'"', b"\n", b","


def stamped(path, axes, rate_hz):
    rows = [f"{(at + 40 * (at // 100)) * 1000 // rate_hz},{x:.3f}" for at, x in enumerate(axes[0].repeat(2))]
    path.write_text("\n".join([";SampleRate, 3200,Hz", ";Headers, millis,ax", *rows]))


WRITERS = exports.WRITERS | {
    "stamped.csv": stamped,
    "segments.lvm": lambda *what: exports.lvm(*what, x_columns="Multi", starts_s=(0, 1, 2)),
}


def damage(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.8:  # otherwise a checksum stops nearly all damage
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
            chosen = rng.choice([name for name in old.namelist() if not re.search("theme|docProps", name)])
            for name in old.namelist():
                new.writestr(name, damage(old.read(name), rng) if name == chosen else old.read(name))
        return packed.getvalue()
    for _ in range(rng.choice((1, 1, 1, 2, 4, 16))):
        # Half of the damage goes where the headers are.
        at, kind = rng.randrange(rng.choice((len(content), min(len(content), 1000))) + 1), rng.randrange(8)
        if kind < 2 and (number := NUMBER.search(content, at)):
            content = content[: number.start()] + rng.choice(ODD_NUMBERS.split()) + content[number.end() :]
        elif kind < 4:
            content = content[:at] + rng.randbytes(1) + content[at + 1 :]
        elif kind < 6:
            content = content[:at] + (odd := rng.choice(ODD_BYTES)) + content[at + len(odd) :]
        elif kind == 6:
            content = content[:at] + content[rng.randrange(len(content) + 1) :]  # cuts or repeats a stretch
        else:
            content = content[:at] + rng.randbytes(rng.randrange(9))
    return content


def fuzz(path, inputs, seed):
    """Counts the outcomes for damaged forms of the file `path`, and gives the slowest one's seconds."""
    WRITERS[path.name](path, np.random.default_rng(seed).normal(0, 0.5, (2, 150)), 3200)
    read_recordings(path)  # if even this is refused, the run would prove nothing
    good, rng, outcomes, slowest_s = path.read_bytes(), random.Random(seed), Counter(), 0
    for _ in range(inputs):
        path.write_bytes(damage(good, rng))
        began_s = time.monotonic()
        try:
            for recording in read_recordings(path, rng.choice((None, None, 3200))):
                assert 10 <= recording.rate_hz <= 1e6 and recording.channel.isprintable()
                end = None
                for position, samples in recording.blocks():
                    assert position >= (end or 0) and samples.dtype == np.float32 and samples.ndim == 1
                    assert len(samples) and not np.isinf(samples).any()
                    end = position + len(samples)
                assert end
            outcomes["read"] += 1
        except InputError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()
            outcomes["stopped in its own process" if "damaged, or unpacks" in str(error) else "refused"] += 1
        slowest_s = max(slowest_s, time.monotonic() - began_s)
    return outcomes, slowest_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FILE", help=", ".join(WRITERS))
    parser.add_argument("--inputs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    warnings.simplefilter("error")
    logging.disable(logging.WARNING)
    folder = Path(tempfile.mkdtemp())  # after a failure, the file that caused it stays here
    print(f"in {folder}")
    for name in options.names or WRITERS:
        outcomes, slowest_s = fuzz(folder / name, options.inputs, options.seed)
        (folder / name).unlink()
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        counts = ", ".join(f"{outcome} {count:,}" for outcome, count in outcomes.most_common())
        print(f"{name}: {counts}; slowest {slowest_s:.1f} s; peak {peak_mb} MB so far", flush=True)
    folder.rmdir()


if __name__ == "__main__":
    main()
