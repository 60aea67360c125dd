"""Measuring and synthesising whole corpora. A bad file is listed, and the rest still finish."""

import zipfile
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from analysis.corpus import Corpus
from analysis.texture.components import COMPONENTS, STATISTICS, canonical_name
from analysis.texture.filters import BANDS, Window
from analysis.texture.inputs import durations_s, read_clips, stack_outcomes
from analysis.texture.statistics import Texture, measure
from analysis.texture.synthesis.api import Synthesis, synthesize
from oscine.audio import read_sound, write_sound
from oscine.batch import Summary, channel_notes, naming, refuse_if_all_failed
from oscine.errors import OscineError
from oscine.files import PathLike, provenance, write_json
from oscine.parallel import parallel_outcomes
from oscine.results import refuse_output_inside, result_folder, unique_names
from oscine.tables import write_rows

VERSION = 1
CLASSES = (*STATISTICS, "subband_var")

_MEASURING_S_PER_S = 0.005
_SYNTHESIS_S_PER_S = 0.5
_HIGHEST_PEAK = 0.99


def _statistics(path: Path, channel: int, window: Window) -> dict[str, Any]:
    with naming(path):
        samples, rate, _ = read_sound(path, channel)
        texture = measure(samples, rate, window)
    values = {name: texture[name].astype(np.float32) for name in CLASSES}
    return {**values, "duration_s": texture.duration_s, "window": texture.window}


def measure_corpus(
    source: PathLike,
    out: PathLike,
    *,
    window: Window | None = None,
    channel: int = 0,
    overwrite: bool = False,
) -> Summary:
    """Write `textures.npz` and `textures.csv`, with one window for all the sounds.

    By default that is the tapered one, or the flat one if any sound is too short for it.
    """
    corpus = read_clips(source)
    entries = ["textures.npz", "textures.csv", "textures.json"]
    with result_folder(out, entries, [corpus.source], overwrite) as folder:
        lengths_s = durations_s(corpus.paths) or [0.0]
        if window == "tapered" and min(lengths_s) < 0.5:
            raise OscineError("Some sounds are under 0.5 s, too short to taper. Use --window flat.")
        window = window or ("tapered" if min(lengths_s) >= 0.5 else "flat")
        outcomes = parallel_outcomes(
            partial(_statistics, channel=channel, window=window),
            corpus.paths,
            description="Measuring",
            seconds_each=0.001 + _MEASURING_S_PER_S * float(np.mean(lengths_s)),
        )
        rows, arrays, failed = stack_outcomes(outcomes, len(corpus))
        names = [corpus.names[row] for row in rows]
        np.savez(folder / "textures.npz", allow_pickle=False, version=VERSION, path=names, **arrays)
        _write_marginals(folder / "textures.csv", corpus, rows, arrays)
        notes = channel_notes([corpus.paths[row] for row in rows], channel)
        summary = {"measured": len(rows), "window": window, "notes": notes, "failed": failed}
        made_by = provenance({"window": window, "channel": channel}, corpus.paths)
        write_json(folder / "textures.json", {"version": VERSION, **summary, "provenance": made_by})
    return summary


def _write_marginals(path: Path, corpus: Corpus, rows: list[int], arrays: dict[str, Any]) -> None:
    own = ["duration_s", *(f"{name}_{band}" for name in COMPONENTS["M"] for band in range(BANDS))]
    carried = {name: cells for name, cells in corpus.columns.items() if name not in own}
    marginals = np.hstack([arrays[name] for name in COMPONENTS["M"]])
    lines = (
        [corpus.paths[row].absolute(), *(cells[row] for cells in carried.values()), length, *values]
        for row, length, values in zip(rows, arrays["duration_s"], marginals, strict=True)
    )
    write_rows(path, ["path", *carried, *own], lines)


def load_textures(folder: PathLike) -> list[Texture]:
    """The textures that `measure_corpus` wrote, in the order of `textures.csv`."""
    path = Path(folder, "textures.npz")
    try:
        with np.load(path, allow_pickle=False) as stored:
            if stored["version"] != VERSION:
                raise OscineError(f"{path} has format version {stored['version']}, not {VERSION}.")
            arrays = {name: stored[name] for name in (*CLASSES, "window", "duration_s")}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise OscineError(f"Cannot read textures from {path} ({error}). Measure again.") from error
    return [
        Texture(**{name: values[row] for name, values in arrays.items()})
        for row in range(len(arrays["window"]))
    ]


def scores_of(result: Synthesis) -> dict[str, Any]:
    """What a table records about a synthetic sound."""
    return {
        "seed": result.seed,
        "spectrum_imposed": result.spectrum_imposed,
        "worst_imposed_snr_db": round(result.worst_snr_db, 2),
        **{f"snr_db_{name}": round(value, 2) for name, value in result.snr_db.items()},
    }


def _synthesize_file(job: tuple[Path, str, int], channel: int, **options: Any) -> dict[str, Any]:
    path, components, seed = job
    with naming(path):
        samples, rate, _ = read_sound(path, channel)
        result = synthesize(samples, rate, components, seed, **options)
    gain = min(1.0, _HIGHEST_PEAK / np.abs(result.samples).max())
    sound = {"samples": (gain * result.samples).astype(np.float32), "rate": result.rate}
    return {**sound, **scores_of(result), "gain_db": round(20 * np.log10(gain), 2)}


def synthesize_corpus(
    source: PathLike,
    out: PathLike,
    components: Sequence[str] = ("MC0PC1C2",),
    *,
    seed: int = 0,
    spectrum: bool = True,
    max_evaluations: int | None = None,
    channel: int = 0,
    overwrite: bool = False,
) -> Summary:
    """Write a sound for each file and set of components. One that misses 30 dB is not written.

    Seeds count up from `seed`, so that no two sounds start from the same noise.
    """
    corpus, sets = read_clips(source), list(dict.fromkeys(map(canonical_name, components)))
    refuse_output_inside(corpus.source, out)
    settings: dict[str, Any] = {
        "channel": channel,
        "spectrum": spectrum,
        "max_evaluations": max_evaluations,
    }
    entries = ["synthetic", "synthetic.csv", "synthetic.json"]
    with result_folder(out, entries, [corpus.source, *corpus.paths], overwrite) as folder:
        pairs, stems = list(product(range(len(corpus)), sets)), unique_names(corpus.paths)
        outcomes = parallel_outcomes(
            partial(_synthesize_file, **settings),
            [(corpus.paths[row], name, seed + i) for i, (row, name) in enumerate(pairs)],
            description="Synthesising",
            seconds_each=_SYNTHESIS_S_PER_S * float(np.mean(durations_s(corpus.paths) or [0])),
        )
        sounds, failed = [], []
        for (row, name), found in zip(pairs, outcomes, strict=True):
            if isinstance(found, OscineError):
                failed.append(str(found))
                continue
            path = f"synthetic/{stems[row]}_{name}.wav"
            write_sound(folder / path, found.pop("samples"), int(found.pop("rate")))
            who = {key: corpus.columns[key][row] for key in corpus.columns.keys() & {"individual"}}
            scores = {key: value.item() for key, value in found.items()}
            parent = corpus.paths[row].absolute()
            sounds.append({"path": path, **who, "parent": parent, "components": name, **scores})
        refuse_if_all_failed(failed, len(pairs))
        write_rows(folder / "synthetic.csv", list(sounds[0]), (each.values() for each in sounds))
        notes = channel_notes([Path(each["parent"]) for each in sounds], channel)
        summary = {"sounds": sounds, "notes": notes, "failed": list(dict.fromkeys(failed))}
        made_by = provenance({**settings, "components": sets}, corpus.paths, seed)
        write_json(
            folder / "synthetic.json", {"version": VERSION, **summary, "provenance": made_by}
        )
    return summary
