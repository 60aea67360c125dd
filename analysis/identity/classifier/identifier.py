"""A fitted identifier, which names the callers of new calls or says that they are strangers.

The file holds the known calls' features and the settings that made them, with the band and time
scale. One of format 1 has no time scale, and is still used with its own cut and its six views.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from analysis.identity.arrays import Floats, Names
from analysis.identity.calls.call_set import UNKNOWN, CallSet
from analysis.identity.calls.level_cut import cut_by_level
from analysis.identity.calls.loading import check_rate
from analysis.identity.calls.preparation import prepare
from analysis.identity.classifier.calibration import Calibration, against_everyone, calibrate
from analysis.identity.classifier.features import (
    FIRST_VIEW_SIZES,
    VIEW_SIZES,
    call_features,
    first_features,
)
from analysis.identity.classifier.held_out import held_out_similarities
from analysis.identity.classifier.matcher import RIDGE, Matcher
from analysis.identity.classifier.views import shortened_sizes
from analysis.identity.settings import CallSettings
from analysis.identity.validation import OTHER_GROUPS, validations
from oscine.audio import resample
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.files.model_file import load_model, save_model
from oscine.settings import parse_settings

FILE_NAME = "identifier.safetensors"
_KIND, _VERSION = "call identifier", 2
_SINCE_FIRST_FORMAT = {"time_scale", "recut"}
_FAIR_SEPARATION = 0.75


class Identification(NamedTuple):
    """`confidence` is the probability that `closest` made the call, if half of all calls come
    from strangers. `known` is false for a call that is too unlike every known one."""

    closest: str
    known: bool
    confidence: float
    similarity: float

    @property
    def predicted(self) -> str:
        return self.closest if self.known else UNKNOWN


@dataclass(frozen=True)
class Identifier:
    """Names the caller of a new call, or says that it is a stranger. `train` or `load` makes one.

    Attributes
    ----------
    features : array of shape (calls, features)
        Of the known calls. With `axes`, which a set of over 500 calls has, on those axes.
    individuals : array of shape (calls,)
        Who made each call.
    rate, channel : int
        Those of the known calls: samples a second, and counted from 0.
    calibration : Calibration
        The threshold for strangers, and how well it did, with 95% `intervals`.
    validation : str
        How the calls that set the calibration were held out.

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> corpus = synthetic_corpus()
    >>> Identifier.train(load_calls(corpus)).save("birds.safetensors")
    >>> sound = corpus[0].read()
    >>> Identifier.load("birds.safetensors").identify(sound.samples, sound.rate).predicted
    'bird01'
    """

    features: Floats
    individuals: Names
    rate: int
    channel: int
    settings: CallSettings
    calibration: Calibration
    validation: str
    provenance: dict[str, Any]
    axes: Floats | None = None

    @classmethod
    def train(cls, calls: CallSet, held_out: Floats | None = None) -> Self:
        """`held_out` spares the work of the first of `validations`, if it has been done."""
        way = validations(calls.individuals, calls.groups)[0]
        rows, sizes, axes = calls.views
        similarities = partial(held_out_similarities, rows, calls.individuals, view_sizes=sizes)
        known = similarities(way.folds, way.scored) if held_out is None else held_out
        labels = np.unique(calls.individuals, return_inverse=True)[1]
        # Each individual in turn is left out whole, and plays the stranger.
        strangers = similarities(labels, np.ones(len(labels), bool)).max(axis=1)
        strangers = against_everyone(strangers, known[way.scored])
        return cls(
            rows,
            calls.individuals,
            calls.rate,
            calls.origin.channel,
            calls.settings,
            calibrate(known, strangers, calls.individuals, way),
            way.name,
            calls.provenance(),
            axes,
        )

    def identify(self, samples: ArrayLike, rate: int) -> Identification:
        """Name the caller in one clip of shape (n,), at `rate` Hz."""
        check_rate(rate, self.rate, self.settings)
        features = describe(self.rate, self.settings, resample(samples, rate, self.rate), None)
        return self.identify_features(features["features"][None])[0]

    def identify_features(self, features: Floats) -> list[Identification]:
        """Name the caller of each row of `call_features`, made with the identifier's settings."""
        if features.shape[1] != (self.features.shape[1] if self.axes is None else len(self.axes)):
            raise OscineError("This identifier learnt from other features. Use `identify`.")
        features = features if self.axes is None else features @ self.axes
        similarities = self._matcher.similarities(features)
        names = self._matcher.individuals[similarities.argmax(axis=1)].tolist()
        best, confidences = similarities.max(axis=1), self.calibration.confidences(similarities)
        known = (best >= self.calibration.threshold).tolist()
        return list(map(Identification, names, known, confidences.tolist(), best.tolist()))

    def notes(self, channel: int) -> list[str]:
        """Reasons to trust the answers less than their confidence says."""
        notes = []
        if self.validation != OTHER_GROUPS:
            notes.append(
                "This identifier was calibrated within-recording only. On other days it may call "
                "known birds unknown, and its confidence is untested."
            )
        accepted, refused = self.calibration.known_accepted, self.calibration.strangers_refused
        if (accepted + refused) / 2 < _FAIR_SEPARATION:
            notes.append(
                "This identifier tells strangers poorly: in its own trials it "
                f"{self.calibration.describe()}. Train it on more days and individuals."
            )
        if channel != self.channel:
            notes.append(f"This identifier learnt from channel {self.channel}, not {channel}.")
        return notes

    def save(self, path: PathLike) -> None:
        header = {field.name: getattr(self, field.name) for field in fields(self)}
        header["calibration"] = asdict(self.calibration)
        arrays = {name: header.pop(name) for name in ("features", "axes")}
        arrays = {name: values for name, values in arrays.items() if values is not None}
        version = _VERSION
        if is_first_format(self.settings):
            version, header["settings"] = 1, self.settings.model_dump(exclude=_SINCE_FIRST_FORMAT)
        save_model(path, kind=_KIND, version=version, arrays=arrays, settings=header)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read an identifier from its file, or from the folder of a study."""
        file = identifier_file(path)
        arrays, header = load_model(file, kind=_KIND, version=_VERSION, oldest=1)
        damaged = OscineError(f"{file} is damaged. Make it again with `oscine analysis calls`.")
        try:
            loaded = cls(
                arrays["features"],
                np.asarray(header["individuals"], dtype=str),
                int(header["rate"]),
                int(header["channel"]),
                parse_settings(header["settings"], CallSettings, file),
                Calibration(**header["calibration"]),
                header["validation"],
                header["provenance"],
                arrays.get("axes"),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise damaged from error
        shape = (loaded.individuals.size, sum(loaded._view_sizes))
        if loaded.features.shape != shape or not np.isfinite(loaded.features).all():
            raise damaged
        if loaded.axes is not None and loaded.axes.shape != (sum(VIEW_SIZES), shape[1]):
            raise damaged
        return loaded

    @property
    def _view_sizes(self) -> Sequence[int]:
        if is_first_format(self.settings):
            return FIRST_VIEW_SIZES
        return VIEW_SIZES if self.axes is None else shortened_sizes(VIEW_SIZES)

    @cached_property
    def _matcher(self) -> Matcher:
        ridge = 1 if is_first_format(self.settings) else RIDGE
        return Matcher(self.features, self.individuals, self._view_sizes, ridge)


def is_first_format(settings: CallSettings) -> bool:
    return settings.time_scale is None


def describe(
    rate: int, settings: CallSettings, samples: Floats, span_s: tuple[float, float] | None
) -> dict[str, Floats]:
    """The "features" of a new clip, as an identifier with these settings learnt them."""
    if is_first_format(settings):
        call = prepare(samples, rate, settings, cutter=cut_by_level)
        return {"features": first_features(call, settings)}
    return {"features": call_features(prepare(samples, rate, settings, span_s=span_s), settings)}


def identifier_file(path: PathLike) -> Path:
    return Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
