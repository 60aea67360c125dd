"""The options and settings that docs/methods.md names exist, and its script runs."""

import re
from pathlib import Path

from stream import Model
from stream.training import recipe
from tests.manual.pages import PAGES
from tests.stream.training.birds import Bird

PAGE = PAGES["methods.md"].read_text()
COMMANDS_OF_HEADING = {
    "Chapter 1": ["stream train", "stream evaluate"],
}


def part(heading):
    return PAGE.partition(f"\n## {heading}")[2].partition("\n## ")[0]


def test_every_option_belongs_to_a_command_of_its_chapter(run_oscine):
    for heading, commands in COMMANDS_OF_HEADING.items():
        helps = "".join(run_oscine(*command.split(), "--help").out for command in commands)
        named, offered = (set(re.findall(r"--\w[\w-]*", text)) for text in (part(heading), helps))
        assert named and named <= offered, heading


def test_the_authors_recipe(follow, monkeypatch):
    monkeypatch.setattr(recipe, "AUTHORS", recipe.AUTHORS.changed(epochs=3))
    Bird.singing(bouts=4, units=12).save(Path())
    follow("methods.md")
    model = Model.load("authors.model")
    assert model.provenance["recipe"]["batch"] == 10 and len(model.provenance["inputs"]) == 3
    assert model.settings.layers == (30, 20) and model.settings.lead_bins == 0
