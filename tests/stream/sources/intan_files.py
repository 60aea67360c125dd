"""Writes Intan recordings, from its application notes on the RHD and RHS file formats."""

import struct

import numpy as np

MICROVOLTS, VOLTS, BLOCK, LINES = 0.195, 0.0003125, 128, (0, 2)


def write_intan(folder, suffix, layout, microvolts, volts, word, rate=30_000, blocks_a_file=10**9):
    """`volts` is ANALOG-IN-1, and `word` has the digital inputs 0 and 2."""
    folder.mkdir(parents=True, exist_ok=True)
    length, is_rhs = len(microvolts) // BLOCK * BLOCK, suffix == "rhs"
    signed = np.rint(microvolts[:length] / MICROVOLTS).astype("<i2")
    analogue = (np.rint(volts[:length] / VOLTS) + 32768).astype("<u2")
    word, times = word[:length].astype("<u2"), np.arange(length, dtype="<i4") + 640
    names = [f"A-{number:03}" for number in range(signed.shape[1])]
    header = _header(is_rhs, rate, names)
    if layout == "traditional":
        blocks = []
        for start in range(0, length, BLOCK):
            rows = slice(start, start + BLOCK)
            amplifier = (signed[rows].T.astype(int) + 32768).astype("<u2")
            # An RHS block has stimulation words here, and an RHD block its auxiliary input.
            between = np.zeros(amplifier.size if is_rhs else BLOCK // 4, "<u2")
            parts = times[rows], amplifier, between, analogue[rows], word[rows]
            blocks.append(b"".join(part.tobytes() for part in parts))
        for number, first in enumerate(range(0, len(blocks), blocks_a_file)):
            data = b"".join(blocks[first : first + blocks_a_file])
            (folder / f"bird_240313_10{number:02}00.{suffix}").write_bytes(header + data)
        return folder
    (folder / f"info.{suffix}").write_bytes(header)
    if layout == "per signal":
        files = {"amplifier": signed, "analogin": analogue, "digitalin": word}
    else:
        files = {f"amp-{name}": signed[:, column] for column, name in enumerate(names)}
        files |= {f"board-DIGITAL-IN-{line + 1:02}": word >> line & 1 for line in LINES}
        files["board-ANALOG-IN-1"] = analogue
    for name, values in (files | {"time": times}).items():
        values.tofile(folder / f"{name}.dat")
    return folder


def _text(text):
    return struct.pack("<I", 2 * len(text)) + text.encode("utf-16-le")


def _header(is_rhs, rate, names):
    def channel(name, order, kind, enabled=1):
        streams = [0, 0] if is_rhs else [0]
        numbers = [order, order, kind, enabled, order, *streams, 0, 0, 0, 0]
        return 2 * _text(name) + struct.pack(f"<{len(numbers)}h2f", *numbers, 0, 0)

    def group(name, channels, amplifiers=0):
        return (
            2 * _text(name) + struct.pack("<3h", 1, len(channels), amplifiers) + b"".join(channels)
        )

    if is_rhs:
        start = struct.pack(
            "<I2hfh8fh2f2h3f", 0xD69127AC, 3, 0, rate, 1, *[1] * 8, 0, 1, 1, 0, 0, 1, 1, 0
        )
    else:
        start = struct.pack("<I2hfh6fh2f", 0xC6912702, 3, 0, rate, 1, *[1] * 6, 0, 1, 1)
    start += 3 * _text("") + struct.pack("<2h", 0, 14 if is_rhs else 13) + _text("n/a")
    port = [channel(name, order, 0) for order, name in enumerate(names)]
    port += [channel("A-099", 99, 0, enabled=0), *([] if is_rhs else [channel("A-AUX1", 32, 1)])]
    lines = [channel(f"DIGITAL-IN-{line + 1:02}", line, 5 if is_rhs else 4) for line in LINES]
    groups = group("A", port, len(names)), group("ANALOG-IN", [channel("ANALOG-IN-1", 0, 3)])
    return start + struct.pack("<h", 3) + b"".join(groups) + group("DIGITAL-IN", lines)
