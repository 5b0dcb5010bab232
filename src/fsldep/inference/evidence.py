"""How much a word's sentences say, and how well they agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsldep.core.vocabulary import UNKNOWN
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.fewshot.additive import noise_means
from fsldep.space import VectorSpace, unit

_COMPARED = 64  # sentences of a word
_COMMON = 10_000  # words
# Two groups of sentences disagree if the mean cosine between them falls so far short of that
# within the less united one. The pairs are sentences in the smaller group, and that shortfall.
_SHORTFALLS = {2: 0.2, 4: 0.18, 16: 0.15}
_APART = 0.6  # and is under this share of it
_SMALLEST_SENSE = 0.2  # of the sentences


class Evidence(NamedTuple):
    sentences: Sequence[int] = ()  # those that differ and have something to go on
    agreement: float = 0  # the mean cosine between the vectors that the sentences give alone
    senses: Sequence[list[int]] = ()  # two groups of sentences that disagree


def measure_evidence(
    space: VectorSpace,
    method: FewShotMethod,
    contexts: Contexts,
    codes: np.ndarray,
    groups: Sequence[Sequence[int]],
) -> list[Evidence]:
    """For each group of sentences, whose `codes` the method gave."""
    several = sorted({at for group in groups if len(group) > 1 for at in group[:_COMPARED]})
    alone = np.zeros((len(codes), method.table(space).shape[1]), np.float32)
    if several:
        names = ["" if method.spelling else contexts.names[at] for at in several]
        alone[several] = unit(method.decode(codes[several], names))
        alone[several] = unit(
            alone[several] - _centres(method.table(space), contexts.targets[several])
        )
    found = []
    for group in groups:
        # A sentence that is given twice is no more evidence.
        firsts = {codes[at].tobytes(): at for at in reversed(group[:_COMPARED]) if codes[at].any()}
        used = sorted(firsts.values())
        evidence = Evidence(used)
        if len(used) > 1:
            cosines = alone[used] @ alone[used].T
            senses = [[used[at] - group[0] for at in half] for half in _two_senses(cosines)]
            evidence = evidence._replace(agreement=_within(cosines), senses=senses)
        found.append(evidence)
    return found


def _centres(table: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each target, the mean unit vector of other common words, which all vectors share."""
    common = unit(table[:_COMMON])
    own, of = np.unique(np.where(targets < len(common), targets, UNKNOWN), return_inverse=True)
    return noise_means(common, np.ones(len(common)), own)[of]


def _within(cosines: np.ndarray) -> float:
    return float((cosines.sum() - cosines.trace()) / (len(cosines) * (len(cosines) - 1)))


def _split(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The sentences on each side of their first principal axis, and the shortfall between them."""
    centred = cosines - cosines.mean(0) - cosines.mean(1)[:, None] + cosines.mean()
    side = np.linalg.eigh(centred)[1][:, -1] > 0
    first, second = np.flatnonzero(side == side[0]), np.flatnonzero(side != side[0])
    if min(len(first), len(second)) < max(2, _SMALLEST_SENSE * len(side)):
        return first, second, 0
    united = min(_within(cosines[np.ix_(half, half)]) for half in (first, second))
    between = float(cosines[np.ix_(first, second)].mean())
    # Sentences that nearly repeat each other make two tight groups within one sense.
    return first, second, (united - between) * (between < _APART * united)


def _two_senses(cosines: np.ndarray) -> Sequence[np.ndarray]:
    if len(cosines) < 4 or not np.isfinite(cosines).all():
        return ()
    first, second, shortfall = _split(cosines)
    needed = np.interp(min(len(first), len(second)), [*_SHORTFALLS], [*_SHORTFALLS.values()])
    return (first, second) if shortfall > needed else ()
