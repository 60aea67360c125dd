"""`oscine analysis apd` and `oscine analysis morph`."""

from cyclopts import App

from analysis.perceptual.cli.models import distance, neighbours, scale, shifts, train
from analysis.perceptual.cli.morphs import fit, listen, morph, tune

__all__ = ["apd", "morph"]

apd = App(name="apd", help="Train and use the auditory perceptual distance.")
for place, command in enumerate([scale, train, distance, shifts, neighbours, listen, fit, tune]):
    apd.command(command, sort_key=place)  # type: ignore[call-overload]
