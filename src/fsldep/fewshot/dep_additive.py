"""The Dependency Additive model (Eq. 8)."""

from dataclasses import dataclass

import numpy as np

from fsldep.core.settings import NonNegative
from fsldep.fewshot.additive import Additive
from fsldep.space import VectorSpace
from fsldep.uses.contexts import Contexts


def tree_weights(distances: np.ndarray, floor: float) -> np.ndarray:
    """Eq. 8: w = floor + 1 / d, where the paper's floor is 1. It is 1 where there is no slot."""
    return np.where(distances > 0, floor + 1 / np.maximum(distances, 1), 1)


@dataclass(kw_only=True, eq=False)
class DependencyAdditive(Additive):
    """The Additive model, with more weight on words that are near the target in the parse.

    Args:
        floor: The weight in Eq. 8 is floor + 1 / d.
    """

    name = "dep_additive"

    floor: NonNegative = 0.25

    def weights(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        return super().weights(space, contexts) * tree_weights(contexts.tree_distance, self.floor)
