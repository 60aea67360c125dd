import subprocess
import sys

import pytest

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


def test_the_demo_never_deletes_a_users_own_files(run_oscine, tmp_path):
    (tmp_path / "rig").mkdir()
    outcome = run_oscine("demo", "--out", tmp_path, "--overwrite")
    assert outcome.status == 1
    assert "files that no demo made" in outcome.err
