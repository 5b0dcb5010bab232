"""What was inferred for one word."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fsldep.core.sentence import Sentence
from fsldep.errors import FsldepError
from fsldep.inference.confidence import Inferences
from fsldep.inference.explanation import Explanation, explain
from fsldep.space import VectorSpace
from fsldep.space.search import Neighbours

OK = "ok"
SPELLING_ONLY = "spelling_only"
WORD_NOT_FOUND = "word_not_found"
NO_KNOWN_CONTEXT = "no_known_context"
BAD_INPUT = "bad_input"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    word: str
    status: str
    message: str  # what the user should know; empty if all went well
    vector: np.ndarray | None  # never zero or NaN
    skipped: list[str]  # the inputs that lack the word
    _parses: list[Sentence]
    _batch: Inferences
    _place: int  # in that

    @property
    def _space(self) -> VectorSpace:
        return self._batch.space

    @property
    def method(self) -> str:
        return self._batch.method.name

    @property
    def fit(self) -> str:
        """Which fit the method used, in words. It is empty for a method that needs none."""
        return self._space.describe_fit(self.method) if self._batch.method.learned else ""

    @cached_property
    def confidence(self) -> float:
        """From 0 to 1: the chance that the word's true vector is among the 100 nearest to this."""
        return 0.0 if self.vector is None else self._batch.confidence(self._place)

    @cached_property
    def sentences(self) -> list[str]:
        """Those that were used, with spaces between their tokens."""
        return [" ".join(parse.words) for parse in self._parses]

    @property
    def description(self) -> str:
        """Its method, that method's fit, and its confidence."""
        fit = f" ({self.fit})" if self.fit else ""
        return f"{self.method}{fit}, with confidence {self.confidence:.2f}"

    def __repr__(self) -> str:
        shown = ("word", "status", "message", "skipped")
        parts = [f"{name}={getattr(self, name)!r}" for name in shown]
        return f"Result({', '.join(parts)}, confidence={self.confidence:.2f})"

    def require_vector(self) -> np.ndarray:
        if self.vector is None:
            raise FsldepError(f"No vector for {self.word!r} ({self.status}). {self.message}")
        return self.vector

    def neighbours(self, count: int = 10, *, raw: bool = False) -> Neighbours:
        """The nearest words that could stand in the slot, with their cosines.

        Args:
            count: How many to give.
            raw: Also give the sentences' own words, stop words, and every letter case of a word.
        """
        vector, space = self.require_vector(), self._space
        if len(vector) != space.vectors.shape[1]:
            raise FsldepError(f"{self.method} gave a vector of another width than the space's.")
        if raw:
            return space.nearest(vector[None], [self.word], count)[0]
        own = {word for parse in self._parses for word in parse.words}
        if space.language == "en":  # by rule, since a dictionary would slow a first call
            own |= {word[:-1] if word.endswith("s") else f"{word}s" for word in own}
        return space.find_distinct_neighbours(
            vector, self.word, count, own, found=self._batch.nearest[self._place]
        )

    def explain(self) -> Explanation:
        """The parses, with each word's contribution."""
        self.require_vector()
        return explain(self.word, self._parses, self._space.trained, self._batch.method)

    def as_json(self) -> dict[str, Any]:
        shown = ("word", "status", "message", "method", "fit", "sentences", "skipped")
        vector = None if self.vector is None else [float(str(x)) for x in self.vector]
        return {name: getattr(self, name) for name in shown} | {
            "confidence": round(self.confidence, 4),
            "vector": vector,
        }
