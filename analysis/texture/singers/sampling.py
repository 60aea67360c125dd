"""Drawing the sounds of a study from a corpus, which may hold a hundred times as many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from analysis.corpus import Corpus
from analysis.groups import NO_GROUPS, Groups, choose_groups, recordings_of
from analysis.recognition.accuracy import numbered
from analysis.recognition.design import DAY_COLUMNS, Design, Names
from analysis.recognition.own import OwnFeatures, OwnRows
from analysis.segment.pieces import lengths_s
from analysis.texture.envelopes import SHORTEST_S
from analysis.texture.singers.settings import SingerSettings
from oscine.errors import OscineError
from oscine.splits import deal_folds, in_one_fold

MOST_SOUNDS = 15_000  # finding neighbours and building the tree take quadratic time


@dataclass(frozen=True, eq=False)
class Sample:
    """The drawn sounds of one kind, each one's group, and what each singer is grouped by."""

    kind: str
    corpus: Corpus
    groups: Names
    grouped_by: dict[str, str]
    design: Design
    own: OwnRows | None = None

    def select(self, rows: list[int]) -> "Sample":
        corpus, groups = self.corpus[rows], self.groups[rows]
        own = self.own and self.own.select(rows)
        return Sample(self.kind, corpus, groups, self.grouped_by, self.design[rows], own)

    def coarsest_groups(self) -> Names:
        """Each singer's days, recordings or chosen groups, whichever are fewest."""
        days = [cells for name, cells in self.design.conditions.items() if name in DAY_COLUMNS]
        known = [self.groups, np.array(recordings_of(self.corpus))]
        known += [cells for cells in days if len(set(cells)) > 1]
        found = self.groups.astype(object)
        for singer in set(self.design.individuals):
            own = self.design.individuals == singer
            whole = (cells[own] for cells in known if "" not in cells[own])
            found[own] = min(whole, key=lambda cells: len(set(cells)), default="")
        return found.astype(str)

    def folds(self, settings: SingerSettings) -> NDArray[np.int64]:
        if len(set(singers := self.corpus.individuals)) < 2:
            raise OscineError(f"All usable {self.kind} are of {singers[0]}. Add a singer.")
        folds = deal_folds(self.groups, settings.folds, settings.seed, classes=singers)
        for singer in in_one_fold(singers, folds):
            raise OscineError(
                f"All {self.kind} of {singer} fall in one fold, so none could be tested fairly. "
                f"Add another {settings.group_by or 'day or recording'}, or use "
                '`group_by="none"` for the thesis\'s random split.'
            )
        return folds


def draw(singers: Sequence[str], candidates: Iterable[int], most: int, seed: int) -> list[int]:
    """At most `most` of the `candidates` for each singer, at random, in their first order."""
    rng = np.random.default_rng(seed)
    rows_of: dict[str, list[int]] = {singer: [] for singer in singers}
    for row in candidates:
        rows_of[singers[row]].append(row)
    return sorted(int(row) for own in rows_of.values() for row in rng.permutation(own)[:most])


def sample_pieces(
    clips: Corpus, syllables: Corpus, settings: SingerSettings, own: OwnFeatures | None = None
) -> tuple[list[Sample], list[str]]:
    """The samples of clips and of syllables, and notes."""
    # The shortest syllable decides which modulation filters are defined for all.
    syllables_s, notes = lengths_s(syllables), []
    shortest_s = max(float(np.median(syllables_s)) / 2, SHORTEST_S + 0.001)
    if not (long_enough := syllables_s >= shortest_s).all():
        notes.append(f"{np.sum(~long_enough)} syllables under {shortest_s:.3f} s are not used.")
    if missing := sorted(set(syllables.individuals) - set(clips.individuals)):
        notes.append(f"No bout of {', '.join(missing)} is long enough for a clip.")
    own_of = {"clips": own, "syllables": own}
    if own and own.describes(clips) != own.describes(syllables):
        own_of[lacking := "syllables" if own.describes(clips) else "clips"] = None
        notes.append(f"Your features describe none of the {lacking}.")
    candidates = np.flatnonzero(long_enough).tolist()
    return [
        sample_of("clips", clips, range(len(clips)), settings, own_of["clips"]),
        sample_of("syllables", syllables, candidates, settings, own_of["syllables"]),
    ], notes


def sample_of(
    kind: str,
    corpus: Corpus,
    candidates: Iterable[int],
    settings: SingerSettings,
    own: OwnFeatures | None = None,
) -> Sample:
    rows = draw(corpus.individuals, candidates, settings.per_singer, settings.seed)
    if not rows:
        raise OscineError(f"{corpus.source} has no {kind} long enough to have a texture.")
    if len(rows) > MOST_SOUNDS:
        raise OscineError(
            f"{len(rows)} {kind} pass the limit of {MOST_SOUNDS}. Lower `per_singer`."
        )
    groups = choose_groups(corpus, settings.group_by, divide_all=True)
    grouped_by = {
        singer: "nothing" if name == NO_GROUPS else settings.group_by or name
        for singer, name in groups.name_for.items()
    }
    values = np.array(groups.values)
    sample = Sample(kind, corpus, values, grouped_by, _design(corpus, groups)).select(rows)
    sample.folds(settings)  # What cannot be split is refused before anything is measured.
    if own is None:
        return sample
    return replace(
        sample, own=own.of(corpus, rows, numbered(sample.design.individuals, sample.groups))
    )


def _design(corpus: Corpus, groups: Groups) -> Design:
    """Where others are tested across days, a singer with one day could be named by that day."""
    design = Design.of(corpus, groups)
    if groups.name not in DAY_COLUMNS:
        return design
    days = design.conditions[groups.name]
    by_day = replace(design, groups=np.where(days != "", days, design.groups))
    if "" in days:
        by_day = replace(by_day, grouping=f"{groups.name} or recording")
    return by_day if by_day.holds_out else replace(design, groups=np.full(len(days), ""))
