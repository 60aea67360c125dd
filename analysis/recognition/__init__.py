"""Whether birds can be told apart by voice: the controls, intervals and finding of such a study.

A study brings its own classifier, and names every clip twice with the clip's group held out:
once as recorded, and once disguised, for training and for testing alike.

    design = Design.of(corpus, choose_groups(corpus, group_by))[rows_that_are_used]

    # Beside each clip's features. Stack the results by key, as `map_clips` does.
    spectra = measure_spectra(samples, rate, band_hz)

    # A second pass over the clips. The disguise is small, and can be sent to workers.
    disguise = Disguise.of(spectra, design, rate, band_hz)
    features_of(disguise.apply(samples, seed=[seed, row]))

    evidence = weigh(design, predicted, predicted_in_disguise, spectra["floor"], lengths_s)
    evidence.finding("clips"), evidence.rows(), evidence.section("clips"), evidence.plot(), TERMS

`design.accuracy(predicted)` gives any other accuracy of the study its interval.

| Module | Has |
|---|---|
| `design` | `Design`: who made each clip, what is held out, and the cage or microphone |
| `accuracy` | `Accuracy`, `accuracy_of`, `p_of_chance`, whose unit is a bird's day or recording |
| `noise` | `measure_spectra`, `measure_echo`, `Disguise` |
| `controls` | Naming birds from what is not their voice |
| `evidence` | `weigh`, `Evidence`, `TERMS`: the scores side by side, and the rule for the finding |
| `embeddings`, `matching`, `own` | A user's own features: read, matched to clips, and weighed |
"""
