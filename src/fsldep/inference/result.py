"""What was inferred for one word, and how much each word of its sentences contributed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from fsldep.core.sentence import Sentence, Sentences
from fsldep.errors import FsldepError
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.inference.confidence import Inferences
from fsldep.report.explanation import Explanation, lay_out_parse
from fsldep.space import VectorSpace, unit
from fsldep.space.fits import Correction
from fsldep.space.formats.load import list_space_inputs
from fsldep.space.vector_space import Nearest, Neighbours

# The values of `Result.status`. Only the first two come with a vector.
OK = "ok"
SPELLING_ONLY = "spelling_only"
WORD_NOT_FOUND = "word_not_found"
NO_KNOWN_CONTEXT = "no_known_context"
BAD_INPUT = "bad_input"

_EXPLAINED = 40  # tokens on each side of the word that an explanation measures and draws
_SEARCHED_TOGETHER, _SEARCHED = 64, 100  # a harvest's words, and the nearest words kept for each
_ROUNDING_ERROR = 1e-5  # a smaller move of the vector counts as none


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
    _harvest: "_Harvest | None" = None

    @property
    def space(self) -> VectorSpace:
        """The space in which the word was inferred."""
        return self._batch.space

    @property
    def neighbourhood(self) -> VectorSpace:
        """The space that its neighbours are from. In a harvest, that is the extended one."""
        return self._harvest.space if self._harvest else self.space

    @property
    def correction(self) -> Correction | None:
        """The correction that its vector has had, if a harvest learned one."""
        return self._batch.correction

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
        corrected = " and the harvest's correction" if self.correction else ""
        return f"{self.method}{fit}{corrected}, with confidence {self.confidence:.2f}"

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

        A harvest's word has the neighbours that it has in the extended space. So the other new
        words and its sentences' own words are among them.

        Args:
            count: How many to give.
            raw: Also give the sentences' own words, stop words, and every spelling of a word.
        """
        vector, space = self.require_vector(), self.neighbourhood
        if len(vector) != space.vectors.shape[1]:
            raise FsldepError(f"{self.method} gave a vector of another width than the space's.")
        if raw:
            return space.nearest(vector[None], [self.word], count)[0]
        if self._harvest:
            found = self._harvest.find_nearest(self.word)
            return space.find_distinct_neighbours(vector, self.word, count, found=found)
        own = {word for parse in self._parses for word in parse.words}
        if space.language == "en":  # by rule, since a dictionary would slow a first call
            own |= {word[:-1] if word.endswith("s") else f"{word}s" for word in own}
        return space.find_distinct_neighbours(
            vector, self.word, count, own, found=self._batch.nearest[self._place]
        )

    def explain(self) -> Explanation:
        """Measure each word's contribution to the vector, and draw it on the parses."""
        self.require_vector()
        space, method = self.space.trained, self._batch.method
        return _explain(self.word, self._parses, space, method, self.correction)


class _Harvest:
    """Finds the nearest words of a harvest's results, in the space that they extend.

    That space is made when it is first wanted. One search serves many words.
    """

    def __init__(self, results: Sequence[Result], extend: Callable[[], VectorSpace]) -> None:
        self._extend = extend
        self._vectors = {each.word: each.vector for each in results if each.vector is not None}
        self._found: dict[str, Nearest] = {}

    @cached_property
    def space(self) -> VectorSpace:
        return self._extend()

    def find_nearest(self, word: str) -> Nearest:
        if word not in self._found:
            others = (each for each in self._vectors if each not in self._found)
            words = [word, *islice(others, _SEARCHED_TOGETHER)]
            vectors = np.array([self._vectors[each] for each in words])
            nearest = self.space.search_nearest(vectors, words, _SEARCHED)
            self._found.update(zip(words, nearest, strict=True))
        return self._found[word]


def join_harvest(results: Sequence[Result], extend: Callable[[], VectorSpace]) -> list[Result]:
    """Copy a harvest's results, so that their neighbours are from the space that `extend` gives."""
    harvest = _Harvest(results, extend)
    return [replace(each, _harvest=harvest) for each in results]


def _explain(
    word: str,
    parses: Sequence[Sentence],
    space: VectorSpace,
    method: FewShotMethod,
    correction: Correction | None,
) -> Explanation:
    """Hide each token near the word in turn, and give it its share of all the vector's moves.

    This needs only `encode` and `decode`, so it works for every method.
    """

    def build_contexts(sentences: Sequence[Sentence]) -> Contexts:
        return Contexts.build(Sentences.pack(sentences), [word] * len(sentences), space.vocabulary)

    def decode(sums: np.ndarray) -> np.ndarray:
        vectors = method.decode(sums, [word] * len(sums))
        return unit(vectors @ correction.matrix if correction else vectors)

    codes = method.encode(space, build_contexts(parses))
    total = codes.sum(0)
    (vector,) = decode(total[None])
    measured = []
    for parse, code in zip(parses, codes, strict=True):
        slots = np.flatnonzero(build_contexts([parse]).text_distance == 0).tolist()
        shown = range(len(parse.words))[max(0, slots[0] - _EXPLAINED) : slots[0] + _EXPLAINED + 1]
        # There is a copy of the sentence for each shown token, in which that token is left out.
        copies = build_contexts([parse] * len(shown))
        left_out = np.arange(len(shown)) * len(parse.words) + np.array(shown)
        used = copies.counted[left_out] & (copies.text_distance[left_out] != 0)
        sums = total - code + method.encode(space, copies.without(left_out))
        moves = np.linalg.norm(decode(sums) - vector, axis=1)
        measured.append((parse, shown, slots, np.where(used & (moves > _ROUNDING_ERROR), moves, 0)))
    all_moves = sum(moves.sum() for *_, moves in measured) or 1
    drawn = [
        lay_out_parse(parse, shown, slots, (moves / all_moves).tolist())
        for parse, shown, slots, moves in measured
    ]
    title = f"Each word's share in the vector of {word}, by {method.name}"
    return Explanation(title, drawn, list_space_inputs(space))
