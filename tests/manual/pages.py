"""The commands and scripts of the manual, as a reader would copy them."""

import re
import shlex
import textwrap

from tests.conftest import ROOT

DOCS = ROOT / "docs"
PAGES = {"README.md": ROOT / "README.md"} | {
    page.relative_to(DOCS).as_posix(): page for page in sorted(DOCS.rglob("*.md"))
}


def blocks_of(page):
    """The language and text of each block of code."""
    blocks = re.findall(r"```([\w{}]*)\n(.*?)```", PAGES[page].read_text(), re.S)
    return [(language, textwrap.dedent(block)) for language, block in blocks]


def file_name(block):
    """A block is a whole file if its first line is a comment with the file's name."""
    named = re.match(r"# ([\w/.-]+\.\w+)\n", block)
    return named and named[1]


def save(block, folder):
    if name := file_name(block):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(block)
    return name


def steps_of(page):
    """In order: ("sh", line) for `oscine` and `printf`, ("python", code) and ("file", block)."""
    steps = []
    for language, block in blocks_of(page):
        if language == "python":
            steps.append(("python", block))
        elif language == "toml" and file_name(block):
            steps.append(("file", block))
        elif language == "sh":
            lines = re.findall(r"^\s*((?:oscine|printf) .+)$", block.replace("\\\n", " "), re.M)
            steps += [("sh", line) for line in lines]
    return steps


def words_of(line):
    """The arguments of an `oscine` line, without its comment or redirection."""
    return shlex.split(re.split(r" [|&>]", line)[0], comments=True)[1:]
