"""Writes SpikeGLX files, from its description of the metadata."""

import numpy as np

NI_VOLTS = 5 / 32768


def probe_gain(channel):
    return 250 if channel % 2 else 500


def write_probe(run, microvolts, sync=0, *, saved=None, rate=30_000.0, first_sample=0, probe=0):
    """A Neuropixels 1.0 AP band in a folder of its own. `sync=None` saves no sync word."""
    saved = list(saved or range(microvolts.shape[1]))
    steps = np.rint(microvolts / [0.6e6 / 512 / probe_gain(channel) for channel in saved])
    names = [f"AP{channel};{channel}:{channel}" for channel in saved]
    if sync is not None:
        # Bit 0 is a flag of the probe's own.
        word = np.broadcast_to(sync, len(steps)) * 64 + np.arange(len(steps)) // 1000 % 2
        steps, names = np.column_stack([steps, word]), [*names, "SY0;768:768"]
    table = "".join(f"({c} 0 0 {probe_gain(c)} 250 1)" for c in range(384))
    meta = {"typeThis": "imec", "imSampRate": rate, "imAiRangeMax": 0.6, "imMaxInt": 512}
    meta |= {"imDatPrb_pn": "PRB_1_4_0480_1", "imDatPrb_type": 0, "~imroTbl": f"(0,384){table}"}
    meta["snsApLfSy"] = f"{len(saved)},0,{int(sync is not None)}"
    path = run / f"{run.name}_imec{probe}" / f"{run.name}_t0.imec{probe}.ap.bin"
    return _write(path, steps, "384,384,1", names, first_sample, meta)


def write_card(run, volts, word=0, *, rate=25_000.0, first_sample=0, analogue_sync=None):
    """An NI card with analogue inputs XA0, XA1 and so on, and one digital word."""
    count = volts.shape[1]
    steps = np.column_stack([np.rint(volts / NI_VOLTS), np.broadcast_to(word, len(volts))])
    names = [*(f"XA{c};{c}:{c}" for c in range(count)), f"XD0;{count}:{count}"]
    meta = {"typeThis": "nidq", "niSampRate": rate, "niAiRangeMax": 5, "niXDChans1": "0:7"}
    meta |= {"niMNGain": 200, "niMAGain": 1, "snsMnMaXaDw": f"0,0,{count},1", "syncSourceIdx": 3}
    meta |= {"syncNiChanType": int(analogue_sync is not None), "syncNiChan": analogue_sync or 0}
    path = run / f"{run.name}_t0.nidq.bin"
    return _write(path, steps, f"0,0,1,{count},1", names, first_sample, meta)


def _write(path, steps, counts, names, first_sample, meta):
    path.parent.mkdir(parents=True, exist_ok=True)
    steps.astype("<i2").tofile(path)
    meta |= {"fileName": f"D:/data/{path.name}", "firstSample": first_sample}
    meta |= {"nSavedChans": len(names), "~snsChanMap": f"({counts})({')('.join(names)})"}
    lines = "".join(f"{key}={value}\r\n" for key, value in meta.items())
    path.with_suffix(".meta").write_bytes(lines.encode("cp1252"))
    return path
