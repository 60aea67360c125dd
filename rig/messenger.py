"""The process that hands one message to apprise.

Only this process reads the addresses, and all that it prints is thrown away, so their passwords
cannot reach a log or the records. It also takes apprise's 30 MB, and any hang, with it.
"""

import json
import sys
from enum import IntEnum
from pathlib import Path

from oscine.files import read_text


class Exit(IntEnum):
    SENT = 0
    NO_ADDRESS = 10
    BAD_ADDRESS = 11
    UNDELIVERED = 12


def _deliver(urls_file: str, title: str | None = None, body: str = "") -> Exit:
    path = Path(urls_file)
    lines = read_text(path, limit_bytes=100_000).splitlines() if path.exists() else []
    urls = [line.strip() for line in lines if line.strip() and not line.strip().startswith("#")]
    if not urls:
        return Exit.NO_ADDRESS
    import apprise

    services = [apprise.Apprise(url) for url in urls]
    if title is None:
        return Exit.SENT if all(map(len, services)) else Exit.BAD_ADDRESS
    as_text = apprise.NotifyFormat.TEXT
    taken = [bool(service.notify(body, title, body_format=as_text)) for service in services]
    return Exit.SENT if any(taken) else Exit.UNDELIVERED


if __name__ == "__main__":
    sys.exit(_deliver(**json.load(sys.stdin)))
