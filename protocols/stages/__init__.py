"""The parts that plug into the trial machine, one for each kind of `[[stage]]`."""
