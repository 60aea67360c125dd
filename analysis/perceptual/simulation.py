"""Simulated listeners put to a folder of morphs, as tables that a box or a fit can read."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.perceptual.continua import (
    MORPH_TABLE,
    MOTIF_TABLE,
    Cohort,
    Continuum,
    cohorts_for,
    read_continua,
)
from analysis.perceptual.listener import Floats, Listener, acoustic_features
from oscine import __version__
from oscine.audio import read_sound
from oscine.errors import OscineError
from oscine.files import PathLike, claim_output
from oscine.parallel import parallel_map
from oscine.tables import read_table, write_rows


@dataclass(frozen=True)
class MorphSet:
    """The folder that `write_morphs` made, with the acoustic features of all its sounds."""

    motifs: dict[str, Path]
    continua: dict[str, Continuum]
    motif_features: dict[str, Floats]
    features: dict[str, Floats]

    @staticmethod
    def read(folder: Path) -> "MorphSet":
        table = read_table(folder / MOTIF_TABLE, required=["path", "class"])
        motifs = dict(zip(table.names("class"), table.paths("path"), strict=True))
        continua = read_continua(folder)
        groups = [list(motifs.values()), *(each.paths for each in continua.values())]
        results = parallel_map(_features, groups, description="Listening", threads=True)
        of_motifs, *of_continua = (result["features"] for result in results)
        return MorphSet(
            motifs,
            continua,
            dict(zip(motifs, of_motifs, strict=True)),
            dict(zip(continua, of_continua, strict=True)),
        )

    def cohort(self, number: int) -> Cohort:
        cohorts = cohorts_for(len(self.motifs))
        if not 1 <= number <= len(cohorts):
            raise OscineError(f"These morphs have cohorts 1 to {len(cohorts)}, and no {number}.")
        return cohorts[number - 1]

    def write_listener(self, path: Path, cohort_number: int, seed: int) -> None:
        """Write one bird's chance of pecking right for each sound that its cohort hears."""
        cohort = self.cohort(cohort_number)
        if seed < 0 or {*cohort.left, *cohort.right} != set(self.motifs):
            raise OscineError("A listener needs a seed of 0 or more, and motifs named A, B, C...")
        left, right = (
            np.array([self.motif_features[name] for name in side])
            for side in (cohort.left, cohort.right)
        )
        listener = Listener(left, right, seed=[cohort_number, seed])
        chances = listener.p_right(np.array(list(self.motif_features.values())))
        rows: list[tuple[Path, str, int | None, float]] = [
            (file, "", None, p) for file, p in zip(self.motifs.values(), chances, strict=True)
        ]
        for name, each in self.continua.items():
            if cohort.hears(each.start, each.end):
                steps = zip(
                    each.paths, each.positions, listener.p_right(self.features[name]), strict=True
                )
                rows += [(file, name, position, p) for file, position, p in steps]
        bird, folder = f"cohort{cohort_number}-seed{seed}", path.parent.resolve()
        made_by = f"Oscine {__version__}: apd listen --cohort {cohort_number} --seed {seed}"
        write_rows(
            path,
            ("path", "continuum", "position", "p_right", "bird", "simulated", "made_by"),
            (
                (os.path.relpath(file.resolve(), folder), *rest, bird, "true", made_by)
                for file, *rest in rows
            ),
        )


def make_listener(
    morphs: PathLike, out: PathLike, cohort: int = 1, seed: int = 0, *, overwrite: bool = False
) -> None:
    """Write the table of a simulated listener that has learned one cohort's sides."""
    path = claim_output(out, overwrite)
    if path.resolve() in (Path(morphs, name).resolve() for name in (MORPH_TABLE, MOTIF_TABLE)):
        raise OscineError(f"The listener would replace the input {out}. Choose another --out.")
    MorphSet.read(Path(morphs)).write_listener(path, cohort, seed)


def _features(paths: list[Path]) -> dict[str, Floats]:
    sounds = map(read_sound, paths)
    return {"features": np.array([acoustic_features(each.samples, each.rate) for each in sounds])}
