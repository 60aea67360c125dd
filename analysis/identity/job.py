"""A whole study of a set of calls."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.corpus import Sounds
from analysis.identity.calls.call_set import CallSet
from analysis.identity.calls.loading import read_calls
from analysis.identity.classifier import held_out
from analysis.identity.classifier.identifier import Identifier
from analysis.identity.result import Study
from analysis.identity.settings import CallSettings, StudySettings
from analysis.identity.validation import LEAVE_ONE_OUT, SINGLE_GROUP, Validation, validations
from oscine.errors import OscineError
from oscine.files import PathLike


def analyse_calls(
    corpus: Sounds, settings: CallSettings | None = None, *, features: Any = None
) -> Study:
    """Find how well callers can be told apart, with controls, and train an identifier.

    Parameters
    ----------
    corpus : Corpus, or anything that `read_corpus` takes
        One call in each clip, with its `individual` and, if known, its day or recording.
        A clip that cannot be used is left out, and named in the result's `failed`.
    settings : StudySettings, optional
    features : array of shape (clips, features) or DataFrame, optional
        Your own, to test beside Oscine's, as the setting `features` gives them from a file.

    Returns
    -------
    Study

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> study = analyse_calls(synthetic_corpus(), StudySettings(paper=False))
    >>> study.label, study.scores["other groups"].calls
    ('other groups', 12)
    """
    settings = StudySettings(**dict(settings or {}))
    return _study(read_calls(corpus, settings, features=features), settings)


def study_calls(calls: CallSet, *, paper: bool = True, seed: int = 0) -> Study:
    """`analyse_calls`, for calls that have been cut and measured already.

    Parameters
    ----------
    calls : CallSet
        From `load_calls` or `collect_calls`.
    paper, seed
        As in `StudySettings`.

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> study_calls(load_calls(synthetic_corpus()), paper=False).predicted.shape
    (12,)
    """
    return _study(calls, StudySettings(**dict(calls.settings), paper=paper, seed=seed))


def write_study(study: Study, folder: PathLike, *, overwrite: bool = False) -> Path:
    """Write the report, the tables and the identifier. Gives the report's path.

    Parameters
    ----------
    study : Study
    folder, overwrite
        As for `Study.save`.

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> write_study(analyse_calls(synthetic_corpus(), StudySettings(paper=False)), "out").name
    'report.html'
    """
    return study.save(folder, overwrite) / "report.html"


def _study(calls: CallSet, settings: StudySettings) -> Study:
    try:
        ways = validations(calls.individuals, calls.groups)
    except OscineError as error:  # The clips that were left out may be why too few remain.
        raise OscineError("\n  ".join([str(error), *calls.origin.failed])) from error
    comparison = None
    if settings.paper:
        from analysis.identity.paper.comparison import compare  # Brings in numba.

        comparison = compare(calls, ways, settings.seed)
    everyone = np.ones(len(calls.calls), bool)
    similarities, (rows, sizes, _) = {}, calls.views
    hold_out = partial(held_out.held_out_similarities, rows, calls.individuals, view_sizes=sizes)
    for way in reversed(ways):
        wanted = everyone if way.name == LEAVE_ONE_OUT else way.scored
        found = hold_out(way.folds, wanted)
        similarities[way.name] = found
        found[~wanted] = similarities[LEAVE_ONE_OUT][~wanted]
    predictions = {
        way.name: held_out.best_matches(similarities[way.name], calls.individuals) for way in ways
    }
    scores = {way.name: way.score(calls.individuals, predictions[way.name]) for way in ways}
    if (apart := ways[-1].scored & ~ways[0].scored).any():
        single = Validation(SINGLE_GROUP, ways[-1].folds, apart)
        scores[SINGLE_GROUP] = single.score(calls.individuals, predictions[LEAVE_ONE_OUT])
    weighed = ways[0] if calls.design.holds_out else ways[-1]
    evidence = held_out.weigh_calls(calls, weighed, predictions[weighed.name], settings.seed)
    own_views = calls.own and held_out.own_views(calls.own.recorded)
    return Study(
        settings=settings,
        calls=calls,
        validations=ways,
        predictions=predictions,
        scores=scores,
        shuffled=held_out.shuffled_scores(calls, settings.seed),
        evidence=evidence,
        own=held_out.weigh_own(calls, weighed, evidence, settings.seed),
        own_shuffled=held_out.shuffled_scores(calls, settings.seed, own_views) if own_views else [],
        identifier=Identifier.train(calls, similarities[ways[0].name]),
        comparison=comparison,
    )
