"""Few-shot methods: parsed contexts and a space in, vectors out."""

from fsldep.fewshot.additive import Additive, DependencyAdditive, MatrixAdditive
from fsldep.fewshot.base import FewShotMethod
from fsldep.uses.contexts import Contexts, episodes

__all__ = [
    "Additive",
    "Contexts",
    "DependencyAdditive",
    "FewShotMethod",
    "MatrixAdditive",
    "episodes",
]
