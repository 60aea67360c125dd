"""Work on every clip of a corpus. A bad clip is named and left out, and the rest go on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing, suppress
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.clip import Clip
from analysis.corpus import Corpus
from oscine.audio import sound_info
from oscine.errors import OscineError, refuse_if_all_failed
from oscine.parallel import parallel_outcomes
from oscine.parallel.cache import Arrays


class Finished(NamedTuple):
    """The corpus's `rows` that finished, an entry for each in every result, and the others."""

    rows: list[int]
    stacked: Arrays
    ragged: dict[str, list[NDArray[Any]]]
    failed: list[str]


def map_clips(
    function: Callable[[Any], Mapping[str, Any]],
    corpus: Corpus,
    *,
    extras: Iterable[Any] | None = None,
    ragged: Collection[str] = (),
    scratch: Path | None = None,
    **how: Any,
) -> Finished:
    """`function` of each clip, through `parallel_outcomes`. It is an error if none finishes.

    With `extras`, one for each clip, `function` is given `(clip, extra)`. Each result goes straight
    into its row, and is never held twice; those named in `ragged` may differ in shape or be text,
    and come as lists. With a `scratch` folder the stacks are mapped from files there, so that
    workers share them.
    """
    items = corpus.clips if extras is None else list(zip(corpus, extras, strict=True))
    done = Finished([], {}, {name: [] for name in ragged}, [])
    with closing(parallel_outcomes(function, items, **how)) as outcomes:
        for row, outcome in enumerate(outcomes):
            if isinstance(outcome, OscineError):
                done.failed.append(failure_of(corpus, row, outcome))
                continue
            for name, value in outcome.items():
                if name in ragged:
                    done.ragged[name].append(value)
                    continue
                if not done.rows:
                    done.stacked[name] = _empty(len(corpus), value, scratch and scratch / name)
                stack = done.stacked[name]
                if value.shape != stack.shape[1:] or not np.can_cast(value.dtype, stack.dtype):
                    raise TypeError(f"'{name}' differs in shape or type from clip to clip.")
                stack[len(done.rows)] = value
            done.rows.append(row)
    refuse_if_all_failed(done.failed, len(corpus))
    return done._replace(stacked={name: s[: len(done.rows)] for name, s in done.stacked.items()})


def durations_s(corpus: Corpus) -> NDArray[np.float64]:
    """The lengths of the clips that open. The others fail again, by name, when they are read."""
    return map_clips(_duration, corpus, cached=False, local=True).stacked["s"]


def _duration(clip: Clip) -> dict[str, float]:
    return {"s": clip.info().duration_s}


def channel_notes(clips: Iterable[Clip]) -> list[str]:
    """A line for the user if any of these clips is from a file with several channels."""
    files: Counter[int] = Counter()
    for path, channel in {(clip.path, clip.channel or 0) for clip in clips}:
        with suppress(OscineError):  # The job itself names each file that it cannot read.
            if path and sound_info(path).channels > 1:
                files[channel] += 1
    return [
        f"Used channel {channel} (counted from 0) of {count} file(s) with several channels. "
        "`channel` picks another."
        for channel, count in sorted(files.items())
    ]


def failure_of(corpus: Corpus, row: int, error: OscineError) -> str:
    name = corpus[row].name if corpus[row].path else corpus.names[row]
    return str(error) if name in str(error) else f"{name}: {error}"


def _empty(rows: int, like: NDArray[Any], file: Path | None) -> NDArray[Any]:
    shape = (rows, *like.shape)
    if file is None:
        return np.empty(shape, like.dtype)
    with file.open("wb") as zeros:  # A sparse file would kill the process once the disk is full.
        zeros.writelines(repeat(bytes(like.nbytes), rows))
    return np.asarray(np.memmap(file, like.dtype, "r+", shape=shape))
