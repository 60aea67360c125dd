"""Where the real recordings are. They are not part of Oscine."""

import os
from pathlib import Path

DATA = Path(
    os.environ.get("OSCINE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
).resolve()
