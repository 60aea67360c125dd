"""The templates `chapter2` and `chapter3` train birds as in those chapters of Chen (2022).

The thesis's baseline training is the stage `two_choice`, its variable ratios come from `ramp`, and
its double staircase is `staircase`. Oscine departs from it, or fills a gap, in these ways.

- The thesis does not state the steps of shaping, the times, or any corrections and remedial trials.
  Oscine's are its own. `max_corrections = 0` and `bias_remedy = { share = 0 }` turn the last two
  off.
- The thesis doubles the stimuli at 80% accuracy. Oscine asks for 80% on each side over 100 trials,
  and again over 100 fresh ones. Otherwise a biased bird could pass on the mean, and a poor one by
  luck.
- The thesis doubles until accuracy on new songs levels off. A box needs a rule for that, which is
  the plateau. With fewer than 32 songs a side, plain two-choice training replaces the doubling.
- The thesis does not state its staircase's step or end. `chapter2` uses the Bayesian search, in
  which a lucky answer cannot fix an edge. For the thesis's way, write `kind = "staircase"`.
- The thesis repeats an ignored probe until it is answered. The bird earns no food meanwhile, so
  Oscine gives it normal trials for a while after 10 repeats. Raise `max_ignored` to put that off.
- The thesis does not state the rate of probes. Oscine gives one after half of the rewards, and only
  while accuracy on the training sounds is 70% or more.

The template `interrupt` differs in two ways from `GoNoGoInterrupt` in the Theunissen lab's
pyoperant. A peck during the feed starts no trial. And pecks in a sound's first 0.2 s are ignored,
so that a double peck skips no sound. `min_listen_s = 0` turns that off.
"""
