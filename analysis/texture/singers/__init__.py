"""Telling singers apart by texture: clustering, classification and their report.

Up to 500 clips and 500 syllables of each singer are drawn, and measured under the flat window.
Syllables under half the median length are not used, since the shortest decides which entries exist
for all. A set may have 15,000 sounds, and each takes 46 kB of the temporary folder.

- **The features** are each of M's moments, each component, and all together.
- **The finding** rests on the clips, with all components. It cannot be "no" if `max_epochs` cut the
  training short. Sounds in disguise are measured at a reduced rate, to a few per cent.
- **The folds** keep whole days or recordings together, while those of Chen (2022) are random. Each
  singer is divided by the first grouping column in which he has several values. Where others are
  tested across days, a singer with only one day is not scored.
- **The classifier** has hidden layers of 256, 128, 64 and 32, with 20% dropout. It learns by Adam
  in batches of 64, or up to 256 for thousands of sounds. Every singer weighs the same in the loss,
  in place of the thesis's equal numbers of sounds. It stops after 5 epochs with no gain on 15% of
  its training sounds, or once their loss is 0.01. The thesis stops at the first rise of the loss.
- **The map** is UMAP with 20 neighbours, cosine distance and a minimum distance of 0.1. It needs 30
  sounds. A single statistic goes in raw. In M and in all components together, each statistic is
  centred and given the same total variance. It is laid out in 500 epochs, or in 200 for over 3,000
  sounds.
- **The clusters** come from Ward's tree on the map, cut at the number with the best mean
  silhouette. That number lies from 2 to 50, with at most one cluster for five sounds. The singers'
  names play no part.
- **Agreement** is the adjusted mutual information (`ami`) between clusters and singers. Its zero
  and `p_ami` come from dealing whole days or recordings to other singers 499 times. Singers who
  share a day swap within it. Singers weigh alike, and so do a singer's days. `ami_thesis` deals
  single sounds, so days alone can make it high.
- **The baselines** use mel spectrograms of 64 bands. One takes up to 512 principal components,
  fitted within each training fold. The other takes 512 features from VGG19, and is left out without
  `vgg_weights`.
"""
