"""Auditory perceptual distance, morphs, and their comparison with birds (Chen 2022, chapter 2).

Oscine departs from the thesis in these ways. Settings go in the file that `--settings` names.

- The default distance is a fixed model of hearing. `--network vgg19` gives the thesis's network.
- The thesis trains on 291 bands and hears morphs in 186. Oscine uses one setting for both, so
  that a band keeps its frequency. `--bands star291` needs sample rates of 44.1 kHz or more.
- Spectrograms cover the 60 dB below a clip's peak. The authors' code takes 80 dB and rescales each
  frame, from which no morph can be made. For that, set `range_db = 80` and `normalise = "frame"`
  under `[spectrogram]`.
- Training clips are cut anywhere, so that raw song needs no segmenting. For the thesis's clips,
  train on those of `segment --clip-s 1.4`, and set `clip_frames = 241` under `[jigsaw]`.
- Whole recordings are held out from training, since the clips of one recording are alike.
  Training stops by its loss and not by its accuracy.
- Each piece of the puzzle is cropped at random, since edges that join would give the order away.
  `band_share = 1` under `[jigsaw]` turns that off for frequency.
- The cost of a shift is a share of the median distance between syllables. The thesis takes a share
  of the greatest possible distance, which APD never nears. `shifts.csv` has mean costs, and not
  the regression lines of Figure 2.3. The ImageNet control needs weights that you supply.
- Morphs are made by moving spectra. `--method autoencoder` uses a network of Oscine's own with the
  thesis's bottleneck of 64, which blurs the ends and overlays both motifs in the middle.
- Tuning fits an adapter to the frozen distance. `--layers all` changes every weight. It learns
  fitted curves without lapses at a rate of 1e-5, as the authors' code does. For the rate that the
  thesis states, set `learning_rate = 1e-6` under `[tuning]`.
- A distance becomes a curve through the share of the distance to each end, as in the authors' code.
- Both pixel MSE and pixel RMSE are reported, since the authors' code takes the root.
- In the thesis's formula, `midpoint` is M and `steepness` is B. The `slope` is B (K - A) / 4.
  Curves are fitted by maximum likelihood, and one that a step fits as well is left out of the
  errors in steepness.
- Intervals allow for shared motifs, continua and birds, and birds with mirrored sides count as one
  cohort. `thesis_p_value` in `scores.csv` comes from a mixed model with an intercept for each
  continuum. A large p-value does not show that a method is like the birds, so Oscine reports the
  error in excess of theirs.
- Tuning must also beat two guesses that hear no sound, since learning the mean boundary is enough
  to beat a poor distance.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
