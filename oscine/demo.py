"""`oscine demo`: each package adds one section, made from synthetic data, to one page."""

import shutil
import time
from importlib import import_module
from pathlib import Path

from oscine.console import say
from oscine.errors import OscineError
from oscine.files import PathLike, claim_output
from oscine.report import write_page

# Each has a module `demo` with `section(out: Path) -> Section`.
PACKAGES = ("rig", "stream", "analysis.texture", "analysis.identity", "analysis.perceptual")
_MARK = ".oscine-demo"


def run_demo(out: PathLike, *, overwrite: bool = False) -> Path:
    """Run every package's demo in its own folder under `out`, and give the page's path."""
    folder = claim_output(out, overwrite)
    parts = {package: folder / package.rpartition(".")[2] for package in PACKAGES}
    if not (folder / _MARK).exists() and any(part.exists() for part in parts.values()):
        raise OscineError(f"{folder} holds files that no demo made. Choose another folder.")
    # Importing comes first, so that a missing extra is named before any work is done.
    demos = {package: import_module(f"{package}.demo") for package in PACKAGES}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()

    sections = []
    for package, part in parts.items():
        if part.exists():
            shutil.rmtree(part)
        part.mkdir()
        start_s = time.monotonic()
        sections.append(demos[package].section(part))
        say(f"{sections[-1].title}: done in {time.monotonic() - start_s:.0f} s")
    page = folder / "index.html"
    write_page(page, "Oscine demo: all birds, songs and spikes are simulated", sections)
    return page
