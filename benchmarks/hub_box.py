"""What the link to a hub costs a box: idle, and while it sends a long backlog.

It is `box_latency` with and without a hub, and likewise needs jackd2 and libportaudio2.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.box_latency import PeckingProcess, box_s, dummy_sound_card, idle_cost, spread
from benchmarks.box_setup import write_folder
from benchmarks.hub import hub_command, repeated_days
from rig.hub import add_box
from rig.hub.backup.copies import Copy, copy_folder
from rig.hub.box_side.link import linked
from rig.hub.web.keys import SIMULATED
from rig.records.store import Batch, store

BLOCK_FRAMES = 512

BACKLOG_TRIALS = 50_000


def held_trials(hub: Path, bird: str) -> int:
    with closing(Copy(copy_folder(hub, bird + SIMULATED))) as copy:
        return copy.count("trials")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pecks", type=int, default=100)
    parser.add_argument("--idle-s", type=float, default=6)
    options, pins = parser.parse_args(), PeckingProcess()
    trial = {"response_window_s": 0.001, "intertrial_s": 0}
    with (
        tempfile.TemporaryDirectory() as name,
        dummy_sound_card(BLOCK_FRAMES),
        hub_command(hub := Path(name, "hub")) as (_, _, box_port),
    ):
        scratch = Path(name)
        backlog = repeated_days(scratch, BACKLOG_TRIALS)

        def new_folder(bird: str, trials: int | None, **sections: object) -> Path:
            """With no number of trials to send, it has no hub."""
            folder = write_folder(scratch / bird, bird=bird, **sections)
            if trials is not None:
                store(folder, Batch(trials=backlog[:trials]))
                add_box(hub, folder, box_port=box_port)
            return folder

        cases = {"no hub": None, "linked": 0, "sending a backlog": BACKLOG_TRIALS}
        for case, trials in cases.items():
            folder = new_folder(case, trials, tone_s=0.005, trial=trial)
            began_s = time.monotonic()
            with linked(folder, True, lambda _: None):
                _, delays_s = box_s(folder, pins, options.pecks, BLOCK_FRAMES)
                if trials:
                    rate = held_trials(hub, case) / (time.monotonic() - began_s)
                    print(f"A backlog goes at {rate:.0f} trials a second.")
            print(f"Edge to stimulus handed over, {case}: {spread(delays_s)}")
        for case, trials in cases.items():
            print(f"Idle, {case}: {idle_cost(new_folder(f'idle, {case}', trials), options.idle_s)}")


if __name__ == "__main__":
    main()
