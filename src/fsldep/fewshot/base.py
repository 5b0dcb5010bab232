"""The contract that every few-shot method meets."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from fsldep.core.settings import check_arguments, read_fields
from fsldep.errors import FsldepError
from fsldep.space import CONTEXT_VECTORS, MATRICES, VectorSpace
from fsldep.uses.contexts import Contexts

_MADE_BY = {
    MATRICES: "model=depmatrix (for others' vectors, add pretrained.vectors=FILE "
    "pretrained.freeze=true)",
    CONTEXT_VECTORS: "model=skipgram, model=joint or model=depmatrix model.tied=false",
}


class FewShotMethod(ABC):
    """Encode each sentence, add up the codes of a word's sentences, and decode the sum.

    A subclass needs only a `name` and `encode`. A sentence is read once, however many draws it is
    in. The result must never depend on a target's own stored vector, and is zero where there is
    nothing to go on.
    """

    kinds: ClassVar[dict[str, type["FewShotMethod"]]] = {}  # every subclass that names itself
    kind: ClassVar[str]  # what a space stores for a learned method's class
    learned: ClassVar[bool] = False

    name: str
    spelling = False  # whether it reads the target's letters, and so may do without a sentence
    language_model = False  # whether it draws on one that was pretrained on other text
    needs: frozenset[str] = frozenset()  # the optional parts of a space that it reads
    device = "cpu"  # where it should put any PyTorch work; a run gives it the trainer's

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls) and "name" not in vars(cls):
            cls.name = cls.kind
        if isinstance(name := vars(cls).get("kind", vars(cls).get("name")), str):
            FewShotMethod.kinds[name] = cls

    def __post_init__(self) -> None:
        """Check the fields of a subclass that is a dataclass, and keep them as `settings`."""
        self.settings = check_arguments(f"fewshot.{self.name}", type(self), read_fields(self))
        vars(self).update(self.settings)

    def to(self, device: object) -> Self:
        """Work on this device from now on."""
        self.device = str(device)
        return self

    def prepare(self) -> None:
        """Fetch anything that it needs from outside, so that a mistake shows before long work."""
        return

    def table(self, space: VectorSpace) -> np.ndarray:
        """The background vectors among which inferred vectors lie: (words, width)."""
        return space.vectors

    @abstractmethod
    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        """(sentences, features)"""

    def decode(self, sums: np.ndarray, words: Sequence[str] = ()) -> np.ndarray:
        """(episodes, features) -> (episodes, width). `words` spells each episode's target."""
        return sums

    def __call__(
        self, space: VectorSpace, contexts: Contexts, episodes: csr_array, words: Sequence[str] = ()
    ) -> np.ndarray:
        self.check(space.parts, space.model)
        return self.decode(episodes @ self.encode(space, contexts), words)

    def labels(self, space: VectorSpace) -> Collection[str]:
        """The dependency labels that it tells apart."""
        return space.labels if MATRICES in self.needs else ()

    def check(self, parts: Collection[str], model: str) -> None:
        """Fail unless a space with these parts will do."""
        for part in sorted(self.needs):
            if part not in parts:
                raise FsldepError(
                    f"{self.name} needs {part}, which this {model} space does not have. "
                    f"Train with {_MADE_BY[part]}, or change the fewshot settings."
                )
