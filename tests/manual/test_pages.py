"""Every page's commands exist as written and are followed by a test, and its links work."""

import re
from pathlib import Path

import pytest

from analysis.cli import commands as analysis_commands
from oscine.cli import app
from tests.manual.pages import PAGES, steps_of, words_of
from tests.manual.tutorials import TUTORIALS

TESTS = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_are_followed(page):
    steps = steps_of(page)
    lines = [text for _, text in steps if text.startswith("oscine ")]
    assert len(lines) == len(re.findall(r"^\s*oscine \w", PAGES[page].read_text(), re.M))
    assert not steps or page in TUTORIALS or re.search(rf'follow\(\s*"{page}"', TESTS)
    for words in map(words_of, lines):
        if words[0] == "analysis":
            _, launch, _ = analysis_commands.meta.parse_args(words[1:], exit_on_error=False)
            analysis_commands.parse_args(launch.args, exit_on_error=False)
        else:
            app.parse_args(words, exit_on_error=False)


def anchors_of(path):
    headings = re.findall(r"^#+ (.+)$", path.read_text(), re.M)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text())
    for name, anchor in links:
        target = PAGES[page].parent / (name or PAGES[page].name)
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), (name, anchor)
