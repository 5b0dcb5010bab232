"""The probability that a word's true vector would be among those nearest to its inferred one.

It is the product of two logistic regressions on the same features. The first tells sentences that
say something about the word from random or empty ones. The second gives the probability of a hit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fsldep.core.files import read_json
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.inference.content import ContentWords
from fsldep.inference.evidence import Evidence
from fsldep.space import VectorSpace, ready, unit
from fsldep.space.search import Nearest

_FOUND, _CLOSEST = 300, 10  # words
_NEARBY = 0.05  # a known word weighs e times less for each such step down in its cosine


class Features(NamedTuple):
    """What a confidence is computed from. Each is scaled to vary by about 1."""

    constant: float
    doubt: float  # which falls with the number of distinct sentences
    single: float  # 1 for a single sentence, which has no agreement
    agreement: float  # between the sentences
    content_words: float  # the log of their number; `Content` explains this and the next five
    content_share: float
    content_variety: float
    content_rarity: float
    content_emptiness: float
    cohesion: float
    cohesion_score: float  # the log of how many standard errors that is above chance
    closeness: float  # the cosine of the nearest words
    standing: float  # how far that is above the cosines of all words
    lead: float  # and above that of the last word that would be a hit
    tightness: float  # of the nearest words among themselves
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
        """A unit vector's mean cosine to the other words', and how far the rate of hits among the
        nearest of those lies above that of all."""
        if not (others := self.words != word).any():
            return 0.0, 0.0
        cosines, hits = (self.vectors @ vector)[others], self.hits[others]
        return cosines.mean(), softmax(cosines / _NEARBY) @ hits - hits.mean()


class Calibration(NamedTuple):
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


def near_enough(space: VectorSpace) -> int:
    """The rank that counts as a hit: 100, or in a small space one in a hundred."""
    return max(1, min(100, len(space.words) // 100))


@cache
def _read_general() -> dict[str, list[float]]:
    return read_json(ready.FOLDER / "confidence.json")


def kind_of(method: FewShotMethod) -> str:
    """The methods of one kind share a general calibration."""
    if method.learned:
        return "learned"
    return "substitutes" if method.language_model else "additive"


def find_calibration(space: VectorSpace, method: FewShotMethod) -> Calibration:
    """A fit's own, if it is for these features, or else the general one for its kind of method."""
    own = space.fits[method.name].calibration if method.learned else ()
    if len(own) == 2 * len(Features._fields):
        return Calibration.from_list(own)
    return Calibration.from_list(_read_general()[kind_of(method)])


@dataclass(frozen=True, eq=False)
class Inferences:
    """Words that were inferred together. One search serves them all, once any wants it."""

    space: VectorSpace
    method: FewShotMethod
    words: Sequence[str]
    vectors: np.ndarray
    contexts: Contexts
    evidence: Sequence[Evidence]
    calibration: Calibration | None = None  # in place of the method's own

    @cached_property
    def nearest(self) -> dict[int, Nearest]:
        """For those that got a vector."""
        if self.vectors.shape[1] != self.space.vectors.shape[1]:  # as with vectors=both
            return {}
        usable = np.flatnonzero(np.isfinite(self.vectors).all(1) & self.vectors.any(1)).tolist()
        words = [self.words[place] for place in usable]
        found = self.space.search_nearest(self.vectors[usable], words, _FOUND) if usable else []
        return dict(zip(usable, found, strict=True))

    @cached_property
    def _content(self) -> ContentWords:
        return ContentWords(self.space.trained, self.contexts)

    def features(self, place: int, known: KnownWords | None) -> Features:
        space, (rows, cosines, mean, spread) = self.space.trained, self.nearest[place]
        if (trained := rows < len(space.words)).any():
            rows, cosines = rows[trained], cosines[trained]
        closest, edge = cosines[:_CLOSEST].mean(), cosines[: near_enough(space)][-1]
        evidence, vector, word = self.evidence[place], unit(self.vectors[place]), self.words[place]
        content, spread = self._content.measure([*evidence.sentences]), max(spread, 1e-3)
        typicality, nearby_hits = known.compare(word, vector) if known else (0, 0)
        return Features(
            constant=1,
            doubt=(len(evidence.sentences) + 0.5) ** -0.5,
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
            standing=min(8, (closest - mean) / spread) / 2,
            lead=min(3, (closest - edge) / spread) * 2,
            tightness=4 * float(np.linalg.norm(unit(self.space.vectors[rows[:_CLOSEST]]).mean(0))),
            rarity=np.log1p(rows[:_CLOSEST]).mean() / 4,
            emptiness=8 * vector @ self._content.empty_direction,
            typicality=6 * typicality,
            capitals=4 * (word != word.lower()),
            nearby_hits=4 * nearby_hits,
        )

    def confidence(self, place: int) -> float:
        if place not in self.nearest or not len(self.nearest[place].rows):
            return 0.0
        calibration = self.calibration or find_calibration(self.space.trained, self.method)
        return float(calibration.predict(np.array(self.features(place, calibration.known))))
