"""The contract that every few-shot method meets."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from scipy.sparse import csr_array

from fsldep.core.settings import check_arguments, read_fields
from fsldep.errors import FsldepError
from fsldep.space import CONTEXT_VECTORS, MATRICES, VectorSpace
from fsldep.uses.contexts import Contexts

# The models that give a space each of its optional parts.
_MADE_BY = {
    MATRICES: "model=depmatrix (for others' vectors, add pretrained.vectors=FILE "
    "pretrained.freeze=true)",
    CONTEXT_VECTORS: "model=skipgram, model=joint or model=depmatrix model.tied=false",
}


class FewShotMethod(ABC):
    """A way to infer a word's vector from its sentences, in three steps.

    `encode` turns each sentence into a row of numbers, its *code*. The codes of an *episode*, which
    is a word with some of its sentences, are added up. `decode` turns that sum into a vector. So a
    sentence is read once, however many episodes it is in.

    A subclass needs only a `name` and `encode`. Its result must never depend on a target's own
    stored vector, and is zero where the sentences give no information.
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
        """Register a subclass under its own `kind` or `name`, so that a user can ask for it."""
        if "kind" in vars(cls) and "name" not in vars(cls):
            cls.name = cls.kind
        name = vars(cls).get("kind", vars(cls).get("name"))
        if name and isinstance(name, str):
            FewShotMethod.kinds[name] = cls

    def _check_fields(self) -> None:
        """Check the fields of a subclass that is a dataclass, and keep them as `settings`."""
        self.settings = check_arguments(f"fewshot.{self.name}", type(self), read_fields(self))
        vars(self).update(self.settings)

    def to(self, device: object) -> Self:
        """Work on this device from now on."""
        self.device = str(device)
        return self

    def choose_language(self, language: str) -> None:
        """Settle any setting that depends on the space's language, such as a language model."""
        return

    def prepare(self) -> None:
        """Fetch anything that it needs from outside, so that a mistake shows before long work."""
        return

    def choose_settings(self, space: VectorSpace) -> dict[str, Any]:
        """Give the values that it takes in this space for those of its settings that are `auto`."""
        return {}

    def table(self, space: VectorSpace) -> np.ndarray:
        """Give the background vectors among which the inferred ones lie, as (words, width)."""
        return space.vectors

    @abstractmethod
    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        """Turn each sentence into its code, as (sentences, features)."""

    def decode(self, sums: np.ndarray, words: Sequence[str] = ()) -> np.ndarray:
        """Turn sums of codes into vectors: (episodes, features) to (episodes, width).

        `words` has each episode's target, for the methods that read spelling.
        """
        return sums

    def __call__(
        self, space: VectorSpace, contexts: Contexts, episodes: csr_array, words: Sequence[str] = ()
    ) -> np.ndarray:
        """Infer a vector for each row of `episodes`, which marks the sentences to add up."""
        self.check(space.parts, space.model)
        return self.decode(episodes @ self.encode(space, contexts), words)

    def labels(self, space: VectorSpace) -> Collection[str]:
        """List the dependency labels that the method tells apart, if it reads any."""
        return space.labels if MATRICES in self.needs else ()

    def check(self, parts: Collection[str], model: str) -> None:
        """Fail unless a space with these optional parts has all that the method needs."""
        for part in sorted(self.needs):
            if part not in parts:
                raise FsldepError(
                    f"{self.name} needs {part}, which this {model} space does not have. "
                    f"Train with {_MADE_BY[part]}, or change the fewshot settings."
                )


Method = TypeVar("Method", bound=FewShotMethod)


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_settings(method_class: type[Method]) -> type[Method]:
    """Make a method a dataclass, whose fields are its settings.

    Its constructor refuses any other argument with an FsldepError. But the constructor of a learned
    method's subclass may pass on its own settings, so that they are stored beside the weights.
    """
    made: Any = dataclass(kw_only=True, eq=False)(method_class)
    set_fields, names = made.__init__, {field.name for field in fields(made)}

    @wraps(set_fields)
    def construct(self: Method, **settings: Any) -> None:
        further = {key: settings.pop(key) for key in sorted(settings.keys() - names)}
        set_fields(self, **settings)
        is_from_subclass = type(self).__init__ is not construct
        if further and not (self.learned and is_from_subclass):
            key = f"fewshot.{self.name}.{min(further)}"
            raise FsldepError(f"{key} is not a setting. Check its spelling.")
        self.settings |= further

    made.__init__ = construct
    return made
