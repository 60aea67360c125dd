import pytest

from analysis.segment import SegmentSettings, segment_corpus
from oscine.audio import write_sound
from oscine.synthetic import Singer


@pytest.fixture(scope="session")
def song():
    """Two seconds of synthetic song at 20 kHz."""
    made = Singer(0, rate=20_000).sing(bouts=1, motifs_per_bout=4, pause_s=0.02, noise_rms=3e-3)
    return made.samples[:40_000].astype(float)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """Two singers whose recordings differ in rate, level and background."""
    folder = tmp_path_factory.mktemp("texture") / "recordings"
    for name, seed, rate, gain, noise_rms in (
        ("a", 0, 24_000, 1, 1e-4),
        ("b", 1, 44_100, 0.1, 3e-3),
    ):
        singer = Singer(seed, rate=rate)
        for number in range(6):
            made = singer.sing(bouts=1, motifs_per_bout=7, pause_s=0.2, noise_rms=noise_rms)
            write_sound(folder / name / f"{number}.wav", gain * made.samples, rate)
    return folder


@pytest.fixture(scope="session")
def segments(recordings):
    segment_corpus(
        recordings, recordings.with_name("segments"), SegmentSettings(clip_s=1.2, report=False)
    )
    return recordings.with_name("segments")
