"""Compute a result's confidence: the probability of a *hit*.

A hit is a word whose true vector would be among those nearest to its inferred one. The probability
is the product of two logistic regressions on the same features. The first tells sentences that say
something about the word from random or empty ones. The second predicts a hit from such sentences.
`calibration.py` fits both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fsldep.core.files import read_json
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.inference.evidence import ContentWords, Evidence
from fsldep.space import VectorSpace, ready, unit
from fsldep.space.fits import Correction
from fsldep.space.vector_space import Nearest

_HIT_RANK = 100  # a true vector among so many nearest is a hit
_SEARCHED = 300  # nearest words that are kept for each vector
_CLOSEST = 10  # of those, which the features describe
_NEARBY = 0.05  # a known word weighs e times less for each such step down in its cosine


class Features(NamedTuple):
    """What a confidence is computed from. Each is scaled to vary by about 1."""

    constant: float
    few_sentences: float  # falls with the number of distinct sentences
    single: float  # 1 for a single sentence, which has no agreement
    agreement: float  # between the sentences
    content_words: float  # the log of their number; `Content` explains this and the next five
    content_share: float
    content_variety: float
    content_rarity: float
    content_emptiness: float
    cohesion: float
    cohesion_score: float  # the log of how many standard errors that is above chance
    closeness: float  # the mean cosine to the nearest words
    closeness_score: float  # how far that is above the cosines of all words
    margin: float  # how far it is above the cosine of the last word that would be a hit
    tightness: float  # how alike the nearest words are among themselves
    rarity: float  # of the nearest words
    emptiness: float  # the cosine to what any word gets from sentences that say nothing
    typicality: float  # the mean cosine to what words get in the user's corpus, if there is one
    capitals: float  # above 0 for a word with a capital, such as a name or an abbreviation
    nearby_hits: float  # how well that corpus's known words did where they got vectors like this


class KnownWords(NamedTuple):
    """What was inferred for some known words of a user's corpus, from all their sentences."""

    words: np.ndarray
    vectors: np.ndarray  # of length 1
    hits: np.ndarray

    def compare(self, word: str, vector: np.ndarray) -> tuple[float, float]:
        """Compare a word's unit vector with those that the other known words got.

        Returns its mean cosine to them, and how far the rate of hits among the nearest of them lies
        above the rate among all.
        """
        others = self.words != word
        if not others.any():
            return 0.0, 0.0
        cosines, hits = (self.vectors @ vector)[others], self.hits[others]
        return cosines.mean(), softmax(cosines / _NEARBY) @ hits - hits.mean()


class Calibration(NamedTuple):
    """The coefficients that turn `Features` into a confidence."""

    informative: np.ndarray  # the first regression's coefficients
    hit: np.ndarray  # the second's
    known: KnownWords | None = None  # in a harvest

    @classmethod
    def from_list(cls, coefficients: Sequence[float]) -> "Calibration":
        return cls(*np.reshape(coefficients, (2, -1)))

    def to_list(self) -> list[float]:
        return np.append(self.informative, self.hit).round(4).tolist()

    def predict(self, features: np.ndarray) -> np.ndarray:
        return expit(features @ self.informative) * expit(features @ self.hit)


def find_hit_rank(space: VectorSpace) -> int:
    """Give the worst rank that counts as a hit: 100, or in a small space one in a hundred."""
    return max(1, min(_HIT_RANK, len(space.words) // 100))


@cache
def _read_general_calibrations() -> dict[str, list[float]]:
    return read_json(ready.FOLDER / "confidence.json")


def name_general_calibration(method: FewShotMethod, *, english: bool) -> str:
    """Name the general calibration that a method shares with others of its class.

    English has its own, from English spaces alone. All other languages share one.
    """
    unlearned = "substitutes" if method.language_model else "additive"
    kind = "learned" if method.learned else unlearned
    return f"{kind}, English" if english else kind


def find_calibration(
    space: VectorSpace, method: FewShotMethod, correction: Correction | None = None
) -> Calibration:
    """Give a correction's or a fit's calibration, if it is for these features, or a general one."""
    own = space.fits[method.name].calibration if method.learned else ()
    if correction:
        own = correction.calibration
    if len(own) == 2 * len(Features._fields):
        return Calibration.from_list(own)
    name = name_general_calibration(method, english=space.language == "en")
    return Calibration.from_list(_read_general_calibrations()[name])


@dataclass(frozen=True, eq=False)
class Inferences:
    """Words that were inferred together, each known by its `place` in the lists.

    One search for nearest words serves them all, and runs only when one of them needs it.
    """

    space: VectorSpace
    method: FewShotMethod
    words: Sequence[str]
    vectors: np.ndarray
    contexts: Contexts
    evidence: Sequence[Evidence]
    calibration: Calibration | None = None  # in place of the method's own
    correction: Correction | None = None  # that the vectors have had
    unspelled: np.ndarray | None = None  # from the sentences alone, if the method reads spelling

    @cached_property
    def nearest(self) -> dict[int, Nearest]:
        """The nearest words of each place that got a vector."""
        if self.vectors.shape[1] != self.space.vectors.shape[1]:  # as with vectors=both
            return {}
        usable = np.flatnonzero(np.isfinite(self.vectors).all(1) & self.vectors.any(1)).tolist()
        words = [self.words[place] for place in usable]
        found = self.space.search_nearest(self.vectors[usable], words, _SEARCHED) if usable else []
        return dict(zip(usable, found, strict=True))

    @cached_property
    def without_spelling(self) -> "Inferences":
        """The same words, with the vectors that their sentences alone give."""
        if self.unspelled is None:
            return self
        return replace(self, vectors=self.unspelled, unspelled=None)

    @cached_property
    def _content(self) -> ContentWords:
        return ContentWords(self.space.trained, self.contexts)

    def features(self, place: int, known: KnownWords | None) -> Features:
        """Compute the features of one word that got a vector.

        The factors and limits only bring each feature to a size of about 1. Stored calibrations
        were fitted with them, so they must not change.
        """
        space = self.space.trained
        word, evidence = self.words[place], self.evidence[place]
        vector = unit(self.vectors[place])
        rows, cosines, mean, spread = self.nearest[place]
        spread = max(spread, 1e-3)
        is_trained = rows < len(space.words)  # inferred words come after those
        if is_trained.any():
            rows, cosines = rows[is_trained], cosines[is_trained]
        closest = cosines[:_CLOSEST].mean()
        last_hit = cosines[: find_hit_rank(space)][-1]
        content = self._content.measure([*evidence.sentences])
        typicality, nearby_hits = known.compare(word, vector) if known else (0, 0)
        return Features(
            constant=1,
            few_sentences=(len(evidence.sentences) + 0.5) ** -0.5,
            single=len(evidence.sentences) < 2,
            agreement=4 * evidence.agreement,
            content_words=np.log1p(content.words),
            content_share=4 * content.share - 2,
            content_variety=2 * content.variety,
            content_rarity=content.rarity / 2 - 3,
            content_emptiness=8 * content.emptiness,
            cohesion=np.clip(2 * content.cohesion, -1, 3),
            cohesion_score=np.log1p(np.clip(content.cohesion * content.pairs**0.5, 0, 20)),
            closeness=4 * closest,
            closeness_score=min(8, (closest - mean) / spread) / 2,
            margin=min(3, (closest - last_hit) / spread) * 2,
            tightness=4 * float(np.linalg.norm(unit(self.space.vectors[rows[:_CLOSEST]]).mean(0))),
            rarity=np.log1p(rows[:_CLOSEST]).mean() / 4,
            emptiness=8 * vector @ self._content.empty_direction,
            typicality=6 * typicality,
            capitals=4 * (word != word.lower()),
            nearby_hits=4 * nearby_hits,
        )

    def confidence(self, place: int) -> float:
        """Compute one word's probability of a hit. It is 0 if the word got no vector.

        Where there are sentences, it is for their vector alone. A spelling pulls a vector close to
        the words that look like it, which would pass for certainty even where they only rhyme.
        """
        if self.unspelled is not None and self.unspelled[place].any():
            return self.without_spelling.confidence(place)
        if place not in self.nearest or not len(self.nearest[place].rows):
            return 0.0
        space = self.space.trained
        calibration = self.calibration or find_calibration(space, self.method, self.correction)
        return float(calibration.predict(np.array(self.features(place, calibration.known))))
