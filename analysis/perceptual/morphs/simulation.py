"""A simulated listener put to a folder of morphs, as a table that a box or a fit can read."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.perceptual.morphs.continua import (
    MORPH_TABLE,
    MOTIF_TABLE,
    Cohort,
    cohorts_for,
    read_continua,
)
from analysis.perceptual.morphs.listener import Floats, Listener, acoustic_features
from analysis.perceptual.result import FileResult
from analysis.perceptual.settings import ListenerSettings
from oscine import __version__
from oscine.audio import read_sound
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.parallel import parallel_map
from oscine.tables import read_table, write_table


class Listening(FileResult):
    """A simulated bird's chance of a right peck for each sound, from `simulate_listener`.

    `save` writes its one table, "answers", which `oscine rig simulate --listener` takes.

    Attributes
    ----------
    answers : dict of lists
        Each sound's `path`, `continuum`, `position` and `p_right`, and whose answers they are.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16)
    >>> _ = morph_motifs(motifs, coarse).save("morphs")
    >>> len(simulate_listener("morphs").table())  # 4 motifs, and 4 continua of 16 steps
    68
    """

    MARK = rb"\Apath,continuum,position,p_right,bird,simulated,made_by\s"

    answers: dict[str, list[Any]]

    def _write_files(self, file: Path) -> None:
        paths = map(partial(_relative, start=file.parent.resolve()), self.answers["path"])
        write_table(file, self.answers | {"path": list(paths)})

    def _tables(self) -> dict[str, Any]:
        return {"answers": lambda: self.answers}


def simulate_listener(morphs: PathLike, settings: ListenerSettings | None = None) -> Listening:
    """Find a simulated bird's chance of pecking right for each sound that its cohort hears.

    Parameters
    ----------
    morphs
        A folder of morphs, as `Morphs.save` writes it.
    settings
        The bird's cohort and seed.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16)
    >>> _ = morph_motifs(motifs, coarse).save("morphs")
    >>> simulate_listener("morphs", ListenerSettings(seed=1)).save("bird.csv").name
    'bird.csv'
    """
    folder, settings = Path(morphs).resolve(), settings or ListenerSettings()
    cohort, seed = settings.cohort, settings.seed
    motifs = read_table(folder / MOTIF_TABLE, required=["path", "class"])
    names = motifs.names("class")
    sides = _sides(names, cohort)
    continua = [
        each for each in read_continua(folder).values() if sides.hears(each.start, each.end)
    ]
    groups = [motifs.paths("path"), *(each.paths for each in continua)]
    found = parallel_map(_features, groups, description="Listening", light=True)
    features = np.concatenate([each["features"] for each in found])
    left, right = (features[[*map(names.index, side)]] for side in (sides.left, sides.right))

    blanks = [""] * len(names)
    answers: dict[str, list[Any]] = {
        "path": [file for group in groups for file in group],
        "continuum": blanks + [each.name for each in continua for _ in each.paths],
        "position": blanks + [str(position) for each in continua for position in each.positions],
        "p_right": Listener(left, right, seed=[cohort, seed]).p_right(features).tolist(),
    }
    made_by = f"Oscine {__version__}: apd listen --cohort {cohort} --seed {seed}"
    constants = {"bird": f"cohort{cohort}-seed{seed}", "simulated": "true", "made_by": made_by}
    answers |= {name: [cell] * len(features) for name, cell in constants.items()}
    inputs = [folder / MORPH_TABLE, folder / MOTIF_TABLE]
    return Listening(answers=answers, settings=settings, inputs=inputs)


def make_listener(
    morphs: PathLike, out: PathLike, cohort: int = 1, seed: int = 0, *, overwrite: bool = False
) -> None:
    """`simulate_listener` and `save` in one call.

    Parameters
    ----------
    morphs
        A folder of morphs.
    out, overwrite
        The table to write, and whether it may replace an earlier listener.
    cohort, seed
        As in `ListenerSettings`.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16)
    >>> _ = morph_motifs(motifs, coarse).save("morphs")
    >>> make_listener("morphs", "bird.csv", seed=1)
    >>> read_judgments("bird.csv")[0].bird
    'cohort1-seed1'
    """
    simulate_listener(morphs, ListenerSettings(cohort=cohort, seed=seed)).save(out, overwrite)


def _relative(file: Path, start: Path) -> str:
    """With the slashes that every system reads. On Windows, no such path leads to another drive."""
    return Path(os.path.relpath(file, start) if file.drive == start.drive else file).as_posix()


def _sides(motifs: list[str], number: int) -> Cohort:
    cohorts = cohorts_for(len(motifs))
    if not 1 <= number <= len(cohorts):
        raise OscineError(f"These morphs have cohorts 1 to {len(cohorts)}, and no {number}.")
    cohort = cohorts[number - 1]
    if {*cohort.left, *cohort.right} != set(motifs):
        raise OscineError("A listener needs motifs named A, B, C..., as `morph` names them.")
    return cohort


def _features(paths: list[Path]) -> dict[str, Floats]:
    sounds = map(read_sound, paths)
    return {"features": np.array([acoustic_features(each.samples, each.rate) for each in sounds])}
