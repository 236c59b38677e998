"""Writes the same signal in each format. `axes` has the shape (channels, samples), and is in g."""

import struct

import h5py
import numpy as np
import openpyxl
import soundfile
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

G = 9.80665
NAMES = "xyzuvw"


def text(path, axes, rate_hz):
    rows = np.column_stack([np.arange(axes.shape[1]) / rate_hz, *axes])
    names = ",".join(f"{name} (g)" for name in NAMES[: len(axes)])
    np.savetxt(path, rows, "%.8f", ",", header=f"Pump 7\ntime (s),{names}", comments="")


def uff_set(values, rate_hz, name="x", unit="m/s^2", function=1, order="", double=False, times=None):
    """One data set 58. With a byte `order` it is binary, and with `times` its abscissa is uneven."""
    numbers = values if times is None else np.column_stack([times, values]).ravel()
    if order:
        body = numbers.astype(order + ("f8" if double else "f4")).tobytes()
        kind = f"    58b{1 + (order == '>'):6}{2:6}{11:12}{len(body):12}{0:6}{0:6}{0:12}{0:12}"
    else:
        form, count = ("{:20.12E}", 4) if double else ("{:13.5E}", 6)
        lines = ("".join(map(form.format, numbers[at : at + count])) for at in range(0, len(numbers), count))
        body, kind = "".join(line + "\n" for line in lines).encode(), "    58"
    header = [
        *("    -1", kind, name, "NONE", "05-Jan-26 08:00:00", "NONE", "NONE"),
        f"{function:5}{0:10}{0:5}{0:10} {'NONE':10}{0:10}{0:4} {'NONE':10}{0:10}{0:4}",
        f"{4 if double else 2:10}{len(values):10}{times is None:10}{0:13.5E}{1 / rate_hz:13.5E}{0:13.5E}",
        *(
            f"{quantity:10}{0:5}{0:5}{0:5} {'NONE':20} {label:20}"
            for quantity, label in ((17, "s"), (12, unit), (0, "NONE"), (0, "NONE"))
        ),
    ]
    return "\n".join([*header, ""]).encode() + body + b"    -1\n"


def uff(path, axes, rate_hz, **options):
    path.write_bytes(b"".join(uff_set(G * x, rate_hz, NAMES[at], **options) for at, x in enumerate(axes)))


def lvm(path, axes, rate_hz, x_columns="No", separator="\t", mark=".", starts_s=(0,), across="Time"):
    """A segment for each of `starts_s`, which share the samples equally."""

    def tagged(tag, *cells):
        between = separator * (1 + (x_columns == "Multi"))
        return tag + separator + between.join(cell.replace(".", mark) for cell in cells) + separator

    lines = [f"LabVIEW Measurement{separator}", tagged("Separator", "Comma" if separator == "," else "Tab")]
    lines += [tagged("X_Columns", x_columns), tagged("***End_of_Header***")]
    for start_s, part in zip(starts_s, np.array_split(axes, len(starts_s), 1), strict=True):
        header = {"Samples": str(part.shape[1]), "Y_Unit_Label": "m/s^2", "X_Dimension": across}
        header |= {"Time": f"08:00:{start_s:012.9f}", "X0": "0.0E+0", "Delta_X": f"{1 / rate_hz:.6E}"}
        lines += [separator, tagged("Channels", str(len(axes)))]
        lines += [*(tagged(tag, *[cell] * len(axes)) for tag, cell in header.items()), "***End_of_Header***"]
        between = f"{separator}X_Value{separator}" if x_columns == "Multi" else separator
        lines.append(separator.join(["X_Value", between.join(NAMES[: len(axes)]), "Comment"]))
        for row, values in enumerate(G * part.T):
            stamp = "" if x_columns == "No" else f"{row / rate_hz:.6f}"
            between = f"{separator}{stamp}{separator}" if x_columns == "Multi" else separator
            line = (stamp + separator + between.join(f"{value:.6f}" for value in values)).replace(".", mark)
            lines.append(line + f"{separator}Pump 7" * (row == 0))
    path.write_text("\n".join([*lines, ""]), newline="\r\n")


def tdms(path, axes, rate_hz, **properties):
    properties = {"wf_increment": 1 / rate_hz, "unit_string": "m/s^2", **properties}
    with TdmsWriter(path) as writer:
        for part in np.array_split(G * axes, 3, 1):
            writer.write_segment(
                [ChannelObject("Log", NAMES[at], x, properties) for at, x in enumerate(part)]
            )


def mat73(path, axes, rate_hz):
    with h5py.File(path, "w", userblock_size=512) as file:
        run = file.create_group("run")
        variables = {NAMES[at]: (x[None], "double") for at, x in enumerate(1000 * axes)}
        variables |= {"Fs": ([[float(rate_hz)]], "double"), "unit": (np.uint16([[109], [103]]), "char")}
        for name, (value, kind) in variables.items():
            run.create_dataset(name, data=value, compression="gzip").attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def mat(path, axes, rate_hz, packed=True):
    variables = {"dt": 1 / rate_hz, "unit": "g", **dict(zip(NAMES, axes, strict=False))}
    savemat(path, variables, appendmat=False, do_compression=packed)


def npz(path, axes, rate_hz):
    with path.open("wb") as file:
        np.savez_compressed(file, fs=rate_hz, unit="g", samples=axes)


def npy(path, axes, rate_hz):
    names = ["time_s", *(f"{name}_g" for name in NAMES[: len(axes)])]
    with path.open("wb") as file:
        np.save(file, np.rec.fromarrays([np.arange(axes.shape[1]) / rate_hz, *axes], names=names))


def workbook(path, axes, rate_hz):
    book = openpyxl.Workbook()
    book.active.append(["Sample rate", rate_hz, "Hz"])
    sheet = book.create_sheet("Data")
    for row in [["Pump 7"], [], [f"{name} (g)" for name in NAMES[: len(axes)]], *axes.T.tolist()]:
        sheet.append(row)
    book.create_sheet("Empty")
    book.save(path)


def digiducer(path, axes, rate_hz):
    """Only the first axis, at the sensor's two gains."""
    frames = np.outer(axes[0], [33_000, 65_000]) * G / 2**23
    soundfile.write(path, frames, rate_hz, "PCM_24", format="WAV")
    content, chunk = path.read_bytes(), b"CAL1\x2c\0\0\0" + b"333D01  000001    10000013300065000260105   "
    path.write_bytes(b"RIFF" + struct.pack("<I", len(content) + 44) + content[8:36] + chunk + content[36:])


WRITERS = {
    "a.csv": text,
    "a.uff": uff,
    "binary.uff": lambda *what: uff(*what, order="<"),
    "a.lvm": lvm,
    "a.tdms": tdms,
    "a.mat": mat,
    "plain.mat": lambda *what: mat(*what, packed=False),
    "v73.mat": mat73,
    "a.npy": npy,
    "a.npz": npz,
    "a.xlsx": workbook,
    "a.wav": digiducer,
}
