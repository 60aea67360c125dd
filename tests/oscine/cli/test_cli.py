import subprocess
import sys

import pytest

from oscine.audio import sound_writer
from oscine.cli import explained, main
from oscine.files import atomic_path

HEAVY = {"torch", "numba", "scipy", "pandas", "matplotlib", "sklearn", "librosa"}


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("command", [[], ["rig"], ["stream"], ["analysis"]])
def test_help_imports_nothing_heavy(command):
    ran = run_python(
        f"import sys, oscine.cli; oscine.cli.main({[*command, '--help']}); print(*sys.modules)"
    )
    assert "Usage: oscine" in ran.stdout, ran.stderr
    assert not HEAVY & set(ran.stdout.split())


def test_a_missing_extra_names_the_line_that_installs_it(tmp_path):
    arguments = ["stream", "decode", "model", "--spikes", "phy", "--out", str(tmp_path / "a.wav")]
    ran = run_python(
        "import sys, oscine.cli; sys.modules['numba'] = None; "
        f"sys.exit(oscine.cli.main({arguments}))"
    )
    assert ran.returncode == 1
    assert 'pip install ".[stream]"' in ran.stderr and "Traceback" not in ran.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("from distributed import Newer", "cannot import name 'Newer'"),
        ("import distributed.gone", "No module named 'distributed.gone'"),
        ("import its_own_need", "No module named 'its_own_need'"),
        ("raise ImportError('DLL load failed')", "DLL load failed"),
    ],
)
def test_a_broken_library_is_reported_with_its_own_error(tmp_path, source, cause):
    (tmp_path / "distributed").mkdir()
    (tmp_path / "distributed" / "__init__.py").write_text(source)
    ran = run_python(
        f"import sys, oscine.cli; sys.path.insert(0, {str(tmp_path)!r}); "
        "oscine.cli.app.command(lambda: __import__('distributed'), name='job'); "
        "sys.exit(oscine.cli.main(['job']))"
    )
    assert ran.returncode == 1 and "Traceback" not in ran.stderr
    assert "distributed is installed, but fails to load" in ran.stderr and cause in ran.stderr


def test_the_demo_never_deletes_a_users_own_files(run_oscine, tmp_path):
    (tmp_path / "rig").mkdir()
    outcome = run_oscine("demo", "--out", tmp_path, "--overwrite")
    assert outcome.status == 1
    assert "files that no demo made" in outcome.err


def test_a_huge_integer_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["rig", "simulate", "B1", "--days", "9" * 30])
    assert "large" in capsys.readouterr().err


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with (
            pytest.raises(OSError) as failure,
            atomic_path(tmp_path / "song.wav") as path,
            sound_writer(path, 8000, "") as sound,
        ):
            sound.write([0.0] * 100_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "of song.wav failed, as the disk is full" in explained(failure.value, "stream")
    assert not list(tmp_path.iterdir())
