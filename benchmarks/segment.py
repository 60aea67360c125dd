"""Onset F1 of the segmenter, against a plain Otsu threshold on the whole file.

python -m benchmarks.segment

The recordings are real, and are found through OSCINE_TEST_DATA.
"""

import numpy as np
import soundfile

from analysis.segment import onset_f1, read_annotations, segment_file
from benchmarks.recordings import DATA
from benchmarks.texture_peers import plain_otsu


def labelled_birds():
    folder = DATA / "bengalese_finch_songs"
    marked, birds = read_annotations(folder / "annotations.csv"), {}
    for name in dict.fromkeys(marked.recordings):
        own = marked.intervals_s[np.array(marked.recordings) == name]
        birds.setdefault(name.partition("/")[0], {})[folder / name] = own
    finch = DATA / "hvc_session/train"
    birds["zebra finch G402"] = {
        finch / "song.flac": read_annotations(finch / "syllables.csv").intervals_s
    }
    return birds


def main():
    birds = labelled_birds()
    for bird, truth in birds.items():
        ours = onset_f1([segment_file(path).syllables_s for path in truth], truth.values())
        plain = onset_f1([plain_otsu(*soundfile.read(path)) for path in truth], truth.values())
        print(f"{bird}: onset F1 {ours:.3f}; plain Otsu {plain:.3f}")


if __name__ == "__main__":
    main()
