"""The commands and scripts of the manual, as a reader would copy them."""

import re
import shlex

from tests.conftest import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def steps_of(page):
    """In order, ("sh", line) for each `oscine` or `printf` line and ("python", code) per script."""
    steps = []
    for language, block in re.findall(r"```(\w*)\n(.*?)```", PAGES[page].read_text(), re.S):
        if language == "python":
            steps.append(("python", block))
        elif language == "sh":
            lines = re.findall(r"^\s*((?:oscine|printf) .+)$", block.replace("\\\n", " "), re.M)
            steps += [("sh", line) for line in lines]
    return steps


def words_of(line):
    """The arguments of an `oscine` line, without its comment or redirection."""
    return shlex.split(re.split(r" [|&>]", line)[0], comments=True)[1:]
