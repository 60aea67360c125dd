"""The stimulus sets of a singer-recognition study, and its experiment file.

| Set | For each singer | Made from |
|---|---|---|
| `training` | 500 | Natural clips |
| `novel` | 20 | Natural clips, from recordings that give no training clip |
| `shuffled` | 20 | Each novel clip, with its syllables in another order |
| `synthetic` | 5 x 8 | Five shuffled clips, with each set of components |
| `noise` | 5 | The same five, with their exact spectrum and random phases |

With less song, at most a third of the clips are probes, and both singers get equal numbers. Chen
(2022) shuffled the training clips themselves. Here no probe shares a recording with a training clip
of either singer, since a bird could remember its syllables or its background. Files that the
input's column `recording` names as one recording are held out together. With `share_recordings`,
whole files are held out if whole recordings cannot be spared, or failing that single clips.

The thesis makes its synthetic sounds from natural clips in its methods, and from shuffled ones in
its Figure 3.5B. Oscine takes shuffled ones, so that no order of syllables can remain.

`stimuli.csv` gives each file's `singer`, `set`, `condition`, `parent`, `recording` and `onset_s`.
For synthetic sounds it adds `seed`, `spectrum_imposed` and every class's score. A sound that misses
30 dB is listed as failed, and is not written. The finding is "yes" if no recording is shared and
every sound could be made.

The experiment shapes the bird, and doubles the training set at each 80% until its accuracy on new
songs levels off. It then moves to VR2.5 and presents each probe twice, set by set. With fewer than
32 training clips a side, a plain two-choice stage replaces the doubling.
"""
