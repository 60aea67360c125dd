"""Which rows of another program's features belong to which clip. Any doubt is an error.

The features may have been made on another machine, so paths are compared from their ends, as far
back as it takes to tell all the files apart. A whole file gets the mean of its windows. A stretch
gets the window with its own times, or else the mean of those that overlap it.
"""

from collections import defaultdict
from collections.abc import Sequence
from os.path import abspath
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.clip import END_SLACK_S, Clip
from analysis.corpus import Corpus
from analysis.recognition.embeddings import Embeddings, Singles
from oscine.audio import is_sound_file
from oscine.errors import OscineError
from oscine.files.paths import folded

Parts = tuple[str, ...]


def features_of(
    found: Embeddings, corpus: Corpus, rows: Sequence[int], units: ArrayLike
) -> Singles:
    """(clip, feature) for these `rows` of the corpus.

    Clips with the same number in `units` are held out together. No others may share a window,
    or a clip would be named from itself.
    """
    if found.paths is None:
        return _in_order(found, corpus)[list(rows)]
    of_file, files = rows_by_file(found, corpus), _files(corpus)
    features = np.empty((len(rows), found.values.shape[1]), np.float32)
    users: dict[int, tuple[int, int]] = {}
    for place, (row, unit) in enumerate(zip(rows, np.asarray(units).tolist(), strict=True)):
        own = np.array(of_file.get(files[row], []), np.intp)
        weights = _weights(found.windows_s[own], corpus[row])
        if not weights.any():
            raise OscineError(
                f"{found.source} has no features for {corpus.names[row]}. Its paths are like "
                f"'{found.paths[0]}'. Make features for every sound, or leave out those with none."
            )
        for window in own[weights > 0].tolist():
            if (first := users.setdefault(window, (row, unit)))[1] != unit:
                raise OscineError(
                    f"{found.source} describes {corpus.names[first[0]]} and {corpus.names[row]} "
                    "with the same row, but one is tested against the other. Make features of "
                    "each sound alone, with its start and end, or cut the sounds into files first."
                )
        features[place] = weights @ found.values[own] / weights.sum()
    return features


def rows_by_file(found: Embeddings, corpus: Corpus) -> dict[Parts, list[int]]:
    """The rows of features of each of the corpus's files that has any."""
    listed: dict[Parts, list[int]] = defaultdict(list)
    for row, typed in enumerate(found.paths or ()):
        listed[_parts(typed)].append(row)
    files = set(_files(corpus))
    names = {parts[-1] for parts in files}
    paths = [parts for parts in listed if parts[-1] in names]
    depth = max(_telling_depth(files), _telling_depth(paths))
    ending_in: dict[Parts, list[Parts]] = defaultdict(list)
    for parts in files:
        for length in range(1, min(depth, len(parts)) + 1):
            ending_in[parts[-length:]].append(parts)
    of_file: dict[Parts, list[int]] = {}
    for path in paths:
        for file in (fitting := ending_in.get(path[-depth:], [])):
            if len(fitting) > 1 or file in of_file:
                raise OscineError(
                    f"{found.source}: it is not clear which sound '{'/'.join(path)}' is, since "
                    "several have that name. Give each path with its folders."
                )
            of_file[file] = listed[path]
    return of_file


def _in_order(found: Embeddings, corpus: Corpus) -> Singles:
    remedy = "Save the paths beside them: np.savez(file, path=paths, embeddings=features)."
    if corpus.listed_in and any(path.is_dir() for path in corpus.listed_in):
        raise OscineError(
            f"The rows of {found.source} have no paths, and the files of a folder have no sure "
            f"order. {remedy} Or list the sounds in a table, in the order of the rows."
        )
    if len(found.values) != len(corpus):
        raise OscineError(
            f"{found.source} has {len(found.values)} rows for {len(corpus)} sounds. {remedy}"
        )
    return found.values


def _weights(windows_s: NDArray[np.float64], clip: Clip) -> NDArray[np.float64]:
    if not clip.is_stretch:
        return np.ones(len(windows_s))
    span_s = clip.onset_s, clip.onset_s + clip.duration_s
    if (is_own := (np.abs(windows_s - span_s) <= END_SLACK_S).all(axis=1)).any():
        return np.asarray(is_own, float)
    overlaps_s = np.minimum(windows_s[:, 1], span_s[1]) - np.maximum(windows_s[:, 0], span_s[0])
    return np.asarray(np.nan_to_num(overlaps_s.clip(0), nan=1))


def _files(corpus: Corpus) -> list[Parts]:
    pairs = zip(corpus, corpus.names, strict=True)
    return [_parts(abspath(clip.path) if clip.path else name) for clip, name in pairs]  # noqa: PTH100


def _parts(path: str) -> Parts:
    """Without letter case, or the suffix, which BirdNET drops."""
    *folders, name = folded(path).replace("\\", "/").split("/")
    stem = Path(name).stem if is_sound_file(Path(name)) else name
    return (*(folder for folder in folders if folder not in ("", ".", "..")), stem)


def _telling_depth(paths: Sequence[Parts] | set[Parts]) -> int:
    """How many parts from the end it takes to tell different paths apart."""
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1
    return depth
