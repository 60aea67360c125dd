"""What can be set. One file serves a whole study: each command reads the sections that it needs."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from oscine.files import PathLike
from oscine.settings import Chosen, JobSettings, Settings, merged_settings, parse_settings

Network = Literal["compact", "vgg19"]
Trunk = Literal["hearing", "compact", "vgg19"]
HoldOut = Literal["continuum", "motifs"]
Thresholds = tuple[tuple[PositiveFloat, PositiveFloat], ...]
Section = Literal["spectrogram", "jigsaw", "morph", "tuning"]
_Typed = Annotated[dict[str, Any], Field(default_factory=dict)]

MAX_SYLLABLES = 5000  # among which every pair is compared


class Scale(JobSettings):
    """A frequency scale: Star, mel, plain Hz, or one built from a species' thresholds.

    Examples
    --------
    >>> SpectrogramSettings(scale="mel").scale == Scale(name="mel")
    True
    """

    name: Literal["star", "mel", "hz", "thresholds"] = "star"
    """Which scale it is."""
    thresholds: Thresholds = ()
    """Pairs of a frequency and the smallest change that is heard there, both in Hz."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_name(cls, typed: Any) -> Any:
        return {"name": typed.strip().lower()} if isinstance(typed, str) else typed

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        frequencies = [frequency for frequency, _ in self.thresholds]
        if self.name != "thresholds":
            if frequencies:
                raise ValueError(f"the {self.name} scale takes no thresholds")
        elif len(frequencies) < 2 or len(set(frequencies)) < len(frequencies):
            raise ValueError("give one threshold for each of at least two different frequencies")
        if any(threshold >= frequency for frequency, threshold in self.thresholds):
            raise ValueError(
                "a threshold is as large as its frequency. Give it in Hz (threshold_hz) or as a "
                "share of the frequency (weber_fraction, 0.01 for 1%)"
            )
        return self


class SpectrogramSettings(JobSettings):
    """How sound becomes an image. The defaults give the 186 Star bands of Chen (2022).

    Examples
    --------
    >>> SpectrogramSettings(bands=64).high_hz
    10000
    """

    rate: int = Field(default=48_000, ge=1000, le=500_000)
    """Sound is first resampled to this rate, in Hz."""
    fft_size: int = Field(default=2048, ge=16, le=16_384)
    """Samples in a frame."""
    hop: int = Field(default=256, ge=8)
    """Samples from one frame to the next."""
    low_hz: float = Field(default=850, ge=0)
    """The lower edge of the lowest band."""
    high_hz: float = 10_000
    """The upper edge of the highest band."""
    bands: int = Field(default=186, ge=16, le=1024)
    """How many bands of frequency there are."""
    scale: Scale = Scale()
    """The scale on which the bands are evenly spaced."""
    range_db: float = Field(default=60, gt=0, le=120)
    """Sound this far below the clip's peak counts as silence."""
    normalise: Literal["clip", "frame"] = "clip"
    """Scale levels by the clip alone, or also each frame by its quietest band."""
    margins: bool = False
    """Go on for half a window beyond each end, so that a sound which is cut tightly looks as it
    does amid silence. The default distance always sets this."""

    @model_validator(mode="after")
    def _check_frequencies(self) -> Self:
        if not self.low_hz < self.high_hz <= self.rate / 2:
            raise ValueError(
                f"bands from {self.low_hz:g} to {self.high_hz:g} Hz must rise, and end by half "
                f"the rate ({self.rate / 2:g} Hz) or the top filters hold no bin"
            )
        if self.hop > self.fft_size:
            raise ValueError("hop is longer than fft_size, so sound would be skipped")
        return self


DEFAULT_SPECTROGRAM = SpectrogramSettings()
SPECTROGRAM_PRESETS = {
    "star186": DEFAULT_SPECTROGRAM,
    "star291": SpectrogramSettings(rate=44_100, low_hz=0, high_hz=22_050, bands=291),
}


class JigsawSettings(JobSettings):
    """How a network is pre-trained. `JIGSAW_PRESETS["vgg19"]` has the thesis's values.

    Examples
    --------
    >>> JIGSAW_PRESETS["vgg19"].changed(epochs=100).clip_frames
    241
    """

    network: Network = "compact"
    """The quick network, or that of the thesis. On the command line, vgg19 also brings the
    thesis's schedule in place of the defaults below. It needs a GPU in practice."""
    clip_frames: int = Field(default=76, ge=16, le=2048)
    """The length of each training clip, in frames."""
    band_share: float = Field(default=0.97, ge=0.25, le=1)
    """Of a quarter's bands, how many a piece keeps. The gap hides how the pieces join."""
    head_width: PositiveInt = 256
    """Hidden units in the head that orders the pieces."""
    rectified_head: bool = True
    """Rectify the head's hidden units."""
    batch: PositiveInt = 16
    """Clips in each step of training."""
    epochs: PositiveInt = 40
    """The most passes over the song."""
    learning_rate: PositiveFloat = 2e-3
    """The size of Adam's steps."""
    cosine_decay: bool = True
    """Lower the learning rate as training goes on."""
    patience: PositiveInt = 20
    """Training stops after so many epochs without a better validation loss."""
    seed: NonNegativeInt = 0
    """Fixes the random choices, so that a run can be repeated."""


JIGSAW_PRESETS: dict[Network, JigsawSettings] = {
    "compact": JigsawSettings(),
    "vgg19": JigsawSettings(
        network="vgg19",
        clip_frames=241,
        band_share=0.76,
        head_width=4096,
        rectified_head=False,
        batch=32,
        epochs=1000,
        learning_rate=1e-6,
        cosine_decay=False,
    ),
}


class ShiftSettings(JobSettings):
    """Which syllables are shifted, and how far.

    Examples
    --------
    >>> ShiftSettings(max_shift=5).count
    60
    """

    count: int = Field(default=60, ge=2, le=MAX_SYLLABLES)
    """How many syllables to draw."""
    max_shift: int = Field(default=15, ge=1, le=100)
    """The largest shift, in frames and in bands."""
    seed: NonNegativeInt = 0
    """Fixes which syllables are drawn."""


class MorphSettings(JobSettings):
    """How morphs are made.

    Examples
    --------
    >>> MorphSettings(steps=32).spectrogram.bands
    186
    """

    method: Literal["transport", "autoencoder"] = "transport"
    """Align the motifs in time and move their spectra, or use an autoencoder as the thesis does."""
    steps: int = Field(default=128, ge=8, le=999)
    """Morphs in each continuum."""
    spacing: Literal["linear", "apd"] = "linear"
    """Take equal shares of the way (smaller ones where the sound would jump), or steps that are
    even in APD, which takes about four times as long."""
    window_ms: float = Field(default=13, ge=1, le=100)
    """For transport: the window of the spectra. Lengthen it for harmonics under 350 Hz apart."""
    epochs: PositiveInt = 80
    """For the autoencoder: how long it trains."""
    griffin_lim_iterations: PositiveInt = 32
    """For the autoencoder: rounds of finding phases when a spectrogram is turned into sound."""
    seed: NonNegativeInt = 0
    """For the autoencoder: fixes the random choices. Transport makes none."""
    spectrogram: SpectrogramSettings = DEFAULT_SPECTROGRAM
    """Morphs are written at its rate. The autoencoder sees these images, and loses any sound
    outside their frequencies."""


class ListenerSettings(JobSettings):
    """Which simulated bird listens.

    Examples
    --------
    >>> ListenerSettings(seed=3).cohort
    1
    """

    cohort: int = 1
    """Whose sides the listener has learned."""
    seed: NonNegativeInt = 0
    """Which individual it is."""


class TuningSettings(JobSettings):
    """How a distance is tuned on trials with morphs. Ratings and triplets use only `seed`.

    Examples
    --------
    >>> TuningSettings(strength=0.25).layers
    'adapter'
    """

    layers: Literal["adapter", "all"] = "adapter"
    """Add an adapter to the frozen distance, or tune every weight, which is slow without a GPU."""
    ridge: PositiveFloat = 0.1
    """How much the adapter's regression is smoothed."""
    strength: float | None = Field(default=None, ge=0, le=0.5)
    """The adapter's share of the distance. Validation chooses it unless it is given."""
    head_widths: tuple[PositiveInt, ...] = (2048, 2048, 1024)
    """For all layers: the units in each hidden layer of the head."""
    dropout: float = Field(default=0.2, ge=0, lt=1)
    """For all layers: the share of the head's units that each step leaves out."""
    batch: PositiveInt = 10
    """For all layers: morphs in each step of training."""
    epochs: PositiveInt = 1000
    """For all layers: the most passes over the morphs."""
    learning_rate: PositiveFloat = 1e-5
    """For all layers: the size of Adam's steps."""
    patience: PositiveInt = 20
    """For all layers: training stops after so many epochs without a better validation loss."""
    seed: NonNegativeInt = 0
    """Fixes the random choices, so that a run can be repeated."""


DEFAULT_TUNING = TuningSettings()


class _Sections(Settings):
    spectrogram: _Typed
    jigsaw: _Typed
    morph: _Typed
    tuning: _Typed


def typed_in(file: PathLike | None, section: Section) -> dict[str, Any]:
    """What one section of the file sets."""
    return dict(getattr(merged_settings(_Sections, file, {}), section))


def from_file(
    preset: Chosen, file: PathLike | None, section: Section, options: Settings | None = None
) -> Chosen:
    """The preset, changed by one section of the file, and then by the options that were given."""
    typed = typed_in(file, section)
    changed = {key.strip().lower() for key in typed}
    kept = {name: value for name, value in preset if name not in changed}
    settings = parse_settings(kept | typed, type(preset), f"{file} [{section}]")
    return settings.changed(**options.model_dump(exclude_unset=True)) if options else settings
