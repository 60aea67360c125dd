"""The hub keeps a copy of each bird's folder, which can be read like the folder itself.

It holds every trial and event, the study's state, each version of the settings, the panel and
calibration files, and the stimuli with their tables. It holds no other file, so not the alert
addresses, and none over 200 MB. A simulated box is kept as `NAME (simulated)`.

A copy takes about 460 bytes for each trial. A restored folder goes on from the last state that the
hub had, with the experiment as it last ran. Files from outside the bird's folder come back under
`outside/`, and any that the hub lacks are named. That includes `experiment.toml` if the experiment
never ran.

A box that goes back to an older backup uses trial numbers again. The hub keeps both runs of trials,
so tell them apart by time. It also keeps the study as it stood before, for `--before-rewind`.

An imported trial is kept once. If you import a bird anew to correct its trials, as with another
`--timezone`, the new version of each trial replaces the old one.
"""
