"""Make the manual's pictures from the product: python -m docs.tools.pictures [NAME...]

The reports are those that the tutorials make. They are photographed with Chromium.
"""

import io
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image

from benchmarks.hub_browser import Browser
from docs.tools.diagrams import DIAGRAMS
from tests.manual.tutorials import follow_tutorial

PICTURES = Path(__file__).parents[1] / "pictures"
REPORTS_OF_TUTORIAL = {
    "train-a-bird": {"behavior-report": "learning"},
    "decode-song": {"decoder-report": "evaluation"},
    "analyse-recordings": {
        "segment-report": "segments",
        "calls-report": "identity",
        "morph-report": "morphs",
    },
}
WINDOW = {"width": 900, "height": 900}
COLOURS = 64  # A quarter of the size, and no visible loss.


def store(name: str, png: bytes) -> None:
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(
        PICTURES / f"{name}.png", optimize=True
    )


def photograph_reports(tutorial: str, scratch: Path) -> None:
    follow_tutorial(f"tutorials/{tutorial}.md", scratch)
    with closing(Browser(scratch / "profile")) as browser:
        for name, folder in REPORTS_OF_TUTORIAL[tutorial].items():
            browser.open((scratch / folder / "report.html").as_uri(), **WINDOW)
            browser.until(
                f"location.href.includes('/{folder}/') && document.readyState == 'complete'"
            )
            store(name, browser.screenshot())


def main(names: list[str]) -> None:
    diagrams = {diagram.__name__: diagram for diagram in DIAGRAMS}
    for name in names or [*diagrams, *REPORTS_OF_TUTORIAL]:
        with tempfile.TemporaryDirectory() as scratch:
            if name in diagrams:
                diagrams[name](Path(scratch)).savefig(png := io.BytesIO(), format="png", dpi=110)
                store(name, png.getvalue())
            else:
                photograph_reports(name, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
