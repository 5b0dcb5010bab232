"""What was inferred for one word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsldep.core.sentence import Sentence
from fsldep.errors import FsldepError
from fsldep.inference.confidence import Inferences
from fsldep.inference.explanation import explain
from fsldep.report.explanation import Explanation
from fsldep.space import VectorSpace
from fsldep.space.vector_space import Neighbours

# The values of `Result.status`. Only the first two come with a vector.
OK = "ok"
SPELLING_ONLY = "spelling_only"
WORD_NOT_FOUND = "word_not_found"
NO_KNOWN_CONTEXT = "no_known_context"
BAD_INPUT = "bad_input"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A word's inferred vector and how it came about, or the reason why it has none."""

    word: str
    status: str
    message: str  # what the user should know; empty if all went well
    vector: np.ndarray | None  # never zero or NaN
    skipped: list[str]  # the inputs that lack the word
    _parses: list[Sentence]
    _batch: Inferences  # the words that were inferred together with this one
    _place: int  # this word's index among them

    @property
    def space(self) -> VectorSpace:
        """The space in which the word was inferred."""
        return self._batch.space

    @property
    def method(self) -> str:
        """The name of the few-shot method that inferred it."""
        return self._batch.method.name

    @property
    def fit(self) -> str:
        """Which fit the method used, in words. It is empty for a method that needs none."""
        return self.space.describe_fit(self.method) if self._batch.method.learned else ""

    @cached_property
    def confidence(self) -> float:
        """The probability that the word's true vector is among the 100 nearest to this one."""
        return 0.0 if self.vector is None else self._batch.confidence(self._place)

    @cached_property
    def sentences(self) -> list[str]:
        """The sentences that were used, with spaces between their tokens."""
        return [" ".join(parse.words) for parse in self._parses]

    @property
    def description(self) -> str:
        """The method, its fit and the confidence, as one phrase."""
        fit = f" ({self.fit})" if self.fit else ""
        return f"{self.method}{fit}, with confidence {self.confidence:.2f}"

    def __repr__(self) -> str:
        shown = ("word", "status", "message", "skipped")
        parts = [f"{name}={getattr(self, name)!r}" for name in shown]
        return f"Result({', '.join(parts)}, confidence={self.confidence:.2f})"

    def require_vector(self) -> np.ndarray:
        """Give the vector, or raise an FsldepError that says why there is none."""
        if self.vector is None:
            raise FsldepError(f"No vector for {self.word!r} ({self.status}). {self.message}")
        return self.vector

    def neighbours(self, count: int = 10, *, raw: bool = False) -> Neighbours:
        """Find the nearest words that could stand in the slot, with their cosines.

        Args:
            count: How many to give.
            raw: Also give the sentences' own words, stop words, and every letter case of a word.
        """
        vector, space = self.require_vector(), self.space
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
        """Measure each word's contribution to the vector, and draw it on the parses."""
        self.require_vector()
        return explain(self.word, self._parses, self.space.trained, self._batch.method)
