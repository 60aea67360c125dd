"""Each design of pyoperant and its forks is either carried over with notes, or refused.

Every JSON and YAML file of three repositories was tried. Each one that imports passed
`oscine rig check` and a short simulation, with noise in place of its sounds. None was run with a
real bird.

- From gentnerlab/pyoperant at 84794e0, `TwoAltChoiceExp` becomes `two_choice`, and `Lights` becomes
  `rest`. In all three repositories, `ThreeACMatchingExp` becomes `three_choice`.
- From theunissenlab/pyoperant at 5acd49f, the interrupt task and plain playback are carried over.
  Playback to an idle bird between trials, on a trigger, or of sounds that appear while it runs is
  refused.
- From arouse01/pyoperant_3 at afb5a30, the five current templates and seven older configs become
  `go_nogo`. Two are refused, because their first block plays only S+ or only S-.

Also refused are place preference, matching with `isi_stdev` or `reduced_stims`, three choices or
go/no-go in blocks that take turns, and unknown queues. So is a config that does not say which sound
goes to which side, since a guess could reverse a trained bird's task.
"""
