"""Speed of the perceptual distance: its network against VGG19.

python -m benchmarks.apd

Weights do not change the speed, so the networks are untrained. The song is synthetic.
"""

from functools import partial

from analysis.perceptual import APD
from benchmarks.timing import median_seconds, print_ratio
from oscine.synthetic import Singer

RATE = 48_000


def main():
    song = Singer(0, rate=RATE).sing(bouts=1, motifs_per_bout=8, pause_s=0).samples
    compact, vgg19 = APD.untrained(), APD.untrained(network="vgg19")
    for seconds in (0.4, 1.4):
        clip = compact.spectrogram(song[: round(seconds * RATE)], RATE)
        ours_s = median_seconds(partial(compact.embed, [clip] * 32)) / 32
        theirs_s = median_seconds(partial(vgg19.embed, [clip] * 4), repeats=2) / 4
        print_ratio(f"Embedding {seconds} s", ours_s, "VGG19", theirs_s)


if __name__ == "__main__":
    main()
