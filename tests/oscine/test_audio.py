import io
import signal
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from oscine.audio import find_sounds, read_blocks, read_sound, resample, write_sound
from oscine.errors import OscineError

TONE = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_channels_are_picked_and_never_averaged(tmp_path, subtype):
    path = tmp_path / "stereo.wav"
    soundfile.write(path, np.column_stack([TONE, -TONE]), 8000, subtype=subtype)
    first = read_sound(path)
    assert (first.rate, first.channels, first.duration_s) == (8000, 2, 1.0)
    np.testing.assert_allclose(first.samples, TONE, atol=0.01)
    np.testing.assert_allclose(read_sound(path, 1, start=3, stop=9).samples, -TONE[3:9], atol=0.01)
    np.testing.assert_array_equal(np.concatenate(list(read_blocks(path, 0, 777))), first.samples)
    with pytest.raises(OscineError, match="no channel 2"):
        read_sound(path, 2)


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "rf64", "w64"])
def test_a_cut_off_file_is_noticed(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 20_000), 8000)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(OscineError, match=rf"cut\.{suffix}.*cut off"):
        read_sound(path)


def test_a_wav_written_to_a_pipe_is_whole(tmp_path):
    path = tmp_path / "piped.wav"
    soundfile.write(path, TONE, 8000)
    content = path.read_bytes()
    path.write_bytes(content[:40] + b"\xff\xff\xff\xff" + content[44:])
    assert len(read_sound(path).samples) == 8000


def test_missing_garbled_and_nan_files_are_named(tmp_path):
    (tmp_path / "text.wav").write_text("not sound")
    soundfile.write(tmp_path / "nan.wav", [0, np.nan], 8000, subtype="FLOAT")
    for name, cause in {"gone": "no sound file", "text": "not a sound file", "nan": "NaN"}.items():
        with pytest.raises(OscineError, match=cause) as refusal:
            read_sound(tmp_path / f"{name}.wav")
        assert f"{name}.wav" in str(refusal.value)


def test_files_from_real_programs_load_or_are_refused_for_a_reason(data_dir):
    reasons = {"empty_2c.wav": "is empty", "test-44100Hz-le-1ch-4bytes-early-eof.wav": "cut off"}
    paths = find_sounds(data_dir / "formats" / "audio")
    assert len(paths) == 16
    for path in paths:
        if path.name in reasons:
            with pytest.raises(OscineError, match=reasons[path.name]):
                read_sound(path)
        else:
            whole = soundfile.read(path, always_2d=True)[0]
            np.testing.assert_allclose(read_sound(path).samples, whole[:, 0], atol=1e-6)


def test_resampling_keeps_pitch_length_and_timing():
    expected = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(44_100) / 44_100)
    np.testing.assert_allclose(
        resample(TONE, 8000, 44_100)[999:-999], expected[999:-999], atol=1e-4
    )


def test_a_sound_that_would_clip_is_not_written(tmp_path):
    with pytest.raises(OscineError, match="would clip"):
        write_sound(tmp_path / "loud.wav", 3 * TONE, 8000)
    assert not list(tmp_path.iterdir())


def test_finding_sounds_passes_over_stray_files(tmp_path):
    for name in ["é b/A.WAV", "é b/._A.WAV", ".DS_Store", "notes.txt", ".trash/c.wav", "a.flac"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_sounds(tmp_path) == [tmp_path / "a.flac", tmp_path / "é b/A.WAV"]


@pytest.mark.parametrize("name", ["tone.wav", "tone.FLAC", "tone.aiff"])
def test_a_comment_is_kept_in_the_file(tmp_path, name):
    write_sound(tmp_path / name, TONE, 8000, comment="Made from été.model", durable=False)
    with soundfile.SoundFile(tmp_path / name) as file:
        assert file.comment == "Made from été.model"
        np.testing.assert_allclose(file.read(), TONE, atol=1e-6)


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff"])
def test_every_16_bit_value_reads_as_libsndfile_gives_it(tmp_path, suffix):
    path, values = tmp_path / f"all.{suffix}", np.arange(-(2**15), 2**15).astype(np.int16)
    soundfile.write(path, np.stack([values[::-1], values], axis=1), 16_000, "PCM_16")
    expected = soundfile.read(path, dtype="float32")[0][:, 1]
    np.testing.assert_array_equal(read_sound(path, 1).samples, expected, strict=True)


def test_ctrl_c_while_a_sound_is_encoded_is_not_lost(tmp_path, monkeypatch, ctrl_c_works):
    class Interrupted(io.BytesIO):
        def write(self, content):
            signal.raise_signal(signal.SIGINT)
            return super().write(content)

    monkeypatch.setattr("oscine.audio.io", SimpleNamespace(BytesIO=Interrupted))
    with pytest.raises(KeyboardInterrupt):
        write_sound(tmp_path / "tone.wav", TONE, 8000)
    assert not list(tmp_path.iterdir())
