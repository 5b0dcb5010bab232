"""Calibrate a method's confidence, by inferring known words as if they were new."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fsldep.core.sentence import Sentence, Sentences
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.inference.confidence import (
    Calibration,
    Features,
    Inferences,
    KnownWords,
    find_calibration,
    near_enough,
)
from fsldep.inference.evidence import measure_evidence
from fsldep.inference.trials import TrialMaker, WordTrial
from fsldep.space import VectorSpace, unit

# The pull of the coefficients toward those that they start from is this over the number of words.
# A word's trials go together, so a few words' luck would mislead under a fixed pull.
_PULL = 6000
# So many words, or else half of all, are too common to stand in for new ones. Their vectors are for
# their everyday senses, which a domain's sentences may not have.
_COMMON = 30_000


class Outcomes(NamedTuple):
    """A row for each trial that gave a vector."""

    features: np.ndarray
    informative: np.ndarray  # whether its sentences were about the word
    hits: np.ndarray  # whether the word's true vector was among the nearest


def mark_fair_words(space: VectorSpace, method: FewShotMethod) -> np.ndarray:
    """Mark the rows of the words that can stand in for new ones. They are rare, as new words are,
    and the method was not fitted on them."""
    fair, trained = np.zeros(len(space.words), bool), space.trained
    commonest_first = np.argsort(-trained.vocabulary.counts, kind="stable")
    fair[commonest_first[min(_COMMON, len(trained.words) // 2) :]] = True
    if method.learned:
        fair[method.get_fit(space).targets] = False  # type: ignore[attr-defined]
    return fair


def calibrate(
    space: VectorSpace,
    method: FewShotMethod,
    examples: Mapping[str, Sequence[Sentence]],
    *,
    in_corpus: bool = False,
) -> Calibration:
    """Adjust the method's calibration to some known words on which it was not fitted.

    Args:
        space: Without inferred words.
        method: One that is ready for it.
        examples: One or more sentences for each of those words.
        in_corpus: Whether the words to come are from the examples' own corpus. Then their
            vectors are also compared with those that the examples' words get.
    """
    start = find_calibration(space, method)
    if not examples:
        return start
    trials = [*TrialMaker(space, examples)]
    inferences = infer_trials(space, method, trials)
    known = _collect_known(inferences, trials) if in_corpus else None
    outcomes = score_trials(inferences, trials, known)
    return fit_calibration(outcomes, start, _PULL / len(examples))._replace(known=known)


def _collect_known(inferences: Inferences, trials: Sequence[WordTrial]) -> KnownWords:
    hits = {at: hit for at, hit in _find_hits(inferences).items() if trials[at].is_whole}
    words = np.array([trials[at].word for at in hits], object)
    return KnownWords(words, unit(inferences.vectors[[*hits]]), np.array([*hits.values()], bool))


def infer_trials(
    space: VectorSpace, method: FewShotMethod, trials: Sequence[WordTrial]
) -> Inferences:
    """A sentence that is in several of a word's trials is encoded once."""
    places: dict[tuple[str, int], int] = {}
    sentences: dict[int, Sentence] = {}
    groups = []
    for trial in trials:
        keys = [(trial.word, id(each)) for each in trial.sentences]
        groups.append([places.setdefault(key, len(places)) for key in keys])
        sentences.update(zip(groups[-1], trial.sentences, strict=True))
    targets, words = [word for word, _ in places], [trial.word for trial in trials]
    contexts = Contexts.build(Sentences.pack(sentences.values()), targets, space.vocabulary)
    codes = method.encode(space, contexts)
    vectors = method.decode(episodes(groups, len(codes)) @ codes, words)
    evidence = measure_evidence(space, method, contexts, codes, groups)
    return Inferences(space, method, words, vectors, contexts, evidence)


def _find_hits(inferences: Inferences) -> dict[int, bool]:
    """For each place that got a vector, whether its word's true vector is among the nearest."""
    space, hits = inferences.space, {}
    rows = space.vocabulary.ids(inferences.words)
    for at, nearest in inferences.nearest.items():
        if len(nearest.rows):
            true = unit(space.vectors[rows[at]]) @ unit(inferences.vectors[at])
            hits[at] = bool(true > nearest.cosines[: near_enough(space)][-1])
    return hits


def score_trials(
    inferences: Inferences, trials: Sequence[WordTrial], known: KnownWords | None = None
) -> Outcomes:
    hits = _find_hits(inferences)
    features = [inferences.features(at, known) for at in hits]
    return Outcomes(
        np.reshape(features, (-1, len(Features._fields))),
        np.array([trials[at].informative for at in hits], bool),
        np.array([*hits.values()], bool),
    )


def fit_calibration(outcomes: Outcomes, start: Calibration, pull: float) -> Calibration:
    """Fit both regressions. The second sees only informative trials, and makes up for any doubt
    that the first has of them. So real sentences get their true rate of hits, however many useless
    ones were tried."""
    features, informative, hits = outcomes
    first = fit_logistic(features, informative, start.informative, pull)
    real = features[informative]
    return Calibration(
        first, fit_logistic(real, hits[informative], start.hit, pull, expit(real @ first))
    )


def fit_logistic(
    features: np.ndarray,
    labels: np.ndarray,
    start: np.ndarray,
    pull: float,
    ceilings: np.ndarray | float = 1.0,
) -> np.ndarray:
    """The coefficients under which a label is true with probability ceiling * sigmoid(logit)."""

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        sigmoids, moved = expit(features @ coefficients), coefficients - start
        probabilities = np.clip(ceilings * sigmoids, 1e-9, 1 - 1e-9)
        misfit = -np.log(np.where(labels, probabilities, 1 - probabilities)).sum()
        slopes = (probabilities - labels) * (1 - sigmoids) / (1 - probabilities)
        return misfit + pull / 2 * moved @ moved, features.T @ slopes + pull * moved

    return minimize(loss, start, jac=True, method="L-BFGS-B").x
