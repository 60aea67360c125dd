"""Make the manual's pictures from the product: python -m docs.tools.pictures [NAME...]

The reports are those that the tutorials and the demo make. It needs Chromium and JACK.
"""

import io
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from benchmarks.hub_browser import Browser
from docs.tools import diagrams
from oscine.audio import read_sound
from oscine.demo import run_demo
from oscine.results.report import draw_spectrogram
from rig.hub import Hub
from rig.hub.demo import RESIDENTS, fill_room
from tests.manual.tutorials import follow_tutorial

PICTURES = Path(__file__).parents[1] / "pictures"
COLOURS = 256  # A third of the size, and little visible loss.


def store(name: str, png: bytes) -> None:
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    small = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    small.save(PICTURES / f"{name}.png", optimize=True)


def draw(name: str, figure: Figure) -> None:
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    store(name, png.getvalue())


def photograph(name: str, url: str, last_words: str = "Terms", height: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as profile, closing(Browser(profile)) as browser:
        browser.open(url, width=900, height=height)
        browser.until_text(last_words)
        browser.until("document.readyState == 'complete'")
        store(name, browser.screenshot())


def photograph_reports(scratch: Path, **folders: str) -> None:
    for name, folder in folders.items():
        photograph(f"{name}-report", (scratch / folder / "report.html").as_uri())


def boxes(scratch: Path) -> None:
    draw("trial", diagrams.trial(scratch))
    draw("wiring", diagrams.wiring())
    follow_tutorial("tutorials/train-a-bird.md", scratch)
    photograph_reports(scratch, behavior="learning")
    os.environ["LOGNAME"] = "you"  # The page says who is signed in.
    with Hub(None, port=0, box_port=0) as hub:
        fill_room(hub)
        photograph("hub", hub.url, list(RESIDENTS)[-1], height=535)


def chain(scratch: Path) -> None:
    draw("live-chain", diagrams.live_chain(scratch))


def decoding(scratch: Path) -> None:
    follow_tutorial("tutorials/decode-song.md", scratch)
    photograph_reports(scratch, decoder="evaluation")
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    sounds = {"The true song": "afternoon/song.wav", "Decoded from spikes": "decoded.wav"}
    for axes, (title, file) in zip(figure.subplots(2, sharex=True), sounds.items(), strict=True):
        samples, rate, _ = read_sound(scratch / file)
        draw_spectrogram(axes, samples[rate // 2 : 7 * rate // 2], rate, title, 10_000, 0.5)
        axes.label_outer()
    draw("decoded", figure)


def analysis(scratch: Path) -> None:
    follow_tutorial("tutorials/analyse-recordings.md", scratch)
    photograph_reports(scratch, segment="segments", calls="identity", morph="morphs")


def demo(scratch: Path) -> None:
    run_demo(scratch / "demo")
    photograph_reports(scratch / "demo", singers="texture/singers", tuning="perceptual/tuned")


if __name__ == "__main__":
    makers = {maker.__name__: maker for maker in (boxes, chain, decoding, analysis, demo)}
    for name in sys.argv[1:] or makers:
        with tempfile.TemporaryDirectory() as scratch:
            makers[name](Path(scratch))
