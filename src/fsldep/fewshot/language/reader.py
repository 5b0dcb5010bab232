"""A language model's readings, in terms of a space's words."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fsldep.core.settings import Count, Name
from fsldep.core.vocabulary import UNKNOWN
from fsldep.errors import FsldepError
from fsldep.fewshot.base import FewShotMethod
from fsldep.fewshot.language.candidates import Candidates
from fsldep.fewshot.language.model import LanguageModel, language_model
from fsldep.fewshot.language.precision import Precision
from fsldep.fewshot.language.readings import readings
from fsldep.space import VectorSpace
from fsldep.uses.contexts import Contexts


class Guessed(NamedTuple):
    states: np.ndarray  # (sentences, hidden)
    rows: np.ndarray  # (sentences, count) the likeliest substitutes first, and then UNKNOWN
    log_probabilities: np.ndarray  # (sentences, count)


@dataclass(kw_only=True, eq=False)
class LanguageModelMethod(FewShotMethod):
    """What the methods that read with a language model share.

    Args:
        model: A masked language model's name on the Hugging Face Hub, or its folder.
        precision: The type of number that it computes in. `auto` takes the fastest that stays
            close to float32, and int8 is for the CPU.
        reach: The model reads this many tokens on each side of the slot.
    """

    language_model = True

    model: Name = "distilbert/distilbert-base-uncased"
    precision: Precision = "auto"
    reach: Count = 25

    @cached_property
    def reader(self) -> "SlotReader":
        return SlotReader(str(self.model), self.precision, self.reach)

    def prepare(self) -> None:
        self.reader.model(self.device).check()


class SlotReader:
    """It reads `reach` tokens on each side of a slot."""

    def __init__(self, name: str, precision: Precision, reach: int) -> None:
        self.name, self.precision, self.reach = name, precision, reach
        self._known: tuple[VectorSpace, Candidates] | None = None

    def model(self, device: str) -> LanguageModel:
        return language_model(self.name, self.precision, device)

    def candidates(self, space: VectorSpace, device: str) -> Candidates:
        if self._known is None or self._known[0] is not space:
            model = self.model(device)
            self._known = space, Candidates(model.words, model.unspaced_words, space)
        if (self._known[1].rows == UNKNOWN).all():
            raise FsldepError(
                f"The language model {self.name} knows none of the space's words. Choose a model "
                "for its language, such as google-bert/bert-base-multilingual-cased."
            )
        return self._known[1]

    def read(
        self,
        space: VectorSpace,
        contexts: Contexts,
        device: str,
        count: int,
        reserved: np.ndarray | None = None,
    ) -> Guessed:
        """Up to `count` substitutes for each of one or more sentences. None is a row that is
        marked in `reserved`."""
        candidates = self.candidates(space, device)
        states, guesses, log_probabilities = readings(self.model(device), contexts, self.reach)
        rows = candidates.of(guesses, contexts)
        rows = rows if reserved is None else np.where(reserved[rows], UNKNOWN, rows)
        best = np.argsort(rows == UNKNOWN, axis=1, kind="stable")[:, :count]
        return Guessed(
            states, *(np.take_along_axis(each, best, 1) for each in (rows, log_probabilities))
        )
