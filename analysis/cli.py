"""`oscine analysis`: each command is imported only when it is called."""

from cyclopts import App

from oscine.cli.worker_options import with_worker_options

commands = App(name="analysis", help="Analyse recordings of song and calls.")

_COMMANDS = {
    "segment": ("segment", "Find syllables and bouts in recordings, and cut clips."),
    "texture": ("texture", "Measure the sound texture of each clip."),
    "synthesize": ("texture", "Make noise that has a sound's texture."),
    "singers": ("texture", "Cluster and classify singers by texture."),
    "stimuli": ("texture", "Make the stimulus sets and experiment for a singer study."),
    "calls": ("identity", "Find how well birds can be told apart by their calls."),
    "identify": ("identity", "Label new calls with a saved identifier."),
    "apd": ("perceptual", "Use and tune the auditory perceptual distance."),
    "morph": ("perceptual", "Make morph continua and their staircase experiments."),
    "behavior": ("behavior", "Report learning, side bias, psychometric curves and probes."),
}
for name, (package, summary) in _COMMANDS.items():
    commands.command(f"analysis.{package}.cli:{name}", name=name, help=summary)

app = with_worker_options(commands)
