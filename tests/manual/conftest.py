import runpy
import subprocess
from pathlib import Path

import pytest

from tests.manual.pages import save, steps_of, words_of


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def follow(run_oscine):
    """Run a page's commands and scripts in order, on the files that the test has put here.

    `special` maps a piece of a step's text to a list of options to add, which make a long job
    short; to a function that takes the words and runs them itself, as a server needs; or to the
    reason why no test can run it. `names` are what the scripts take as given. Gives their names.
    """

    def follow_page(page, special=None, names=None):
        special, names, used = special or {}, dict(names or {}), set()
        for language, text in steps_of(page):
            key = max((key for key in special if key in text), key=len, default=None)
            used.add(key)
            how = special.get(key, [])
            if isinstance(how, str):
                continue
            if language == "file":
                save(text, Path())
            elif language == "python":
                Path("script.py").write_text(text)
                names = runpy.run_path("script.py", names)
            elif text.startswith("printf"):
                subprocess.run(["bash", "-c", text], check=True)
            elif callable(how):
                how(words_of(text))
            else:
                words = words_of(text)
                outcome = run_oscine(*words, *how)
                assert outcome.status == 0, f"{text}\n{outcome.err}"
                if "--out" in words:
                    assert Path(words[words.index("--out") + 1]).exists(), text
        assert used >= set(special), "The page no longer has these steps."
        return names

    return follow_page
