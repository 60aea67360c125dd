"""Morphs in which things move: syllables slide and stretch, and partials glide.

1. `timing` pairs each moment of one motif with a moment of the other.
2. `frequencies` pairs each frequency of the one moment with a frequency of the other.
3. `moving` puts every such pair at a point between its two places, with a level between its two.
4. `shaping` keeps loudness and noisiness between those of the motifs.
5. `phases` makes the sound. `route` joins these steps.

Moving spectra in place of fading them is the idea of Henderson and Solomon's audio transport
(2019). Here the phases come from the motifs too, so a morph becomes the motif itself as it nears
an end, and nothing is random or trained.
"""
