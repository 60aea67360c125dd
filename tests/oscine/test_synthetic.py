import numpy as np

from oscine.synthetic import Singer


def test_sound_lies_exactly_where_the_truth_says():
    song = Singer(3).sing(bouts=2, motifs_per_bout=3, noise_rms=0)
    assert (song.motifs_s.shape, song.labels.tolist()) == ((6, 2), [0, 1, 2, 3] * 6)
    outside = song.samples.copy()
    for onset, offset in np.rint(song.syllables_s * song.rate).astype(int):
        assert song.samples[onset:offset].std() > 0.03
        outside[onset:offset] = 0
    assert not outside.any()


def test_a_seed_fixes_the_bird_and_its_renditions_vary():
    bird = Singer(1)
    first = bird.motif()
    assert np.array_equal(first, Singer(1).motif())
    assert not np.array_equal(first, bird.motif())
