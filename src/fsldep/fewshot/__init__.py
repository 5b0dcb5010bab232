"""Few-shot methods: parsed contexts and a space in, vectors out."""

from fsldep.fewshot.additive import Additive
from fsldep.fewshot.base import FewShotMethod
from fsldep.fewshot.dep_additive import DependencyAdditive
from fsldep.fewshot.dm_additive import MatrixAdditive
from fsldep.uses.contexts import Contexts, episodes

__all__ = [
    "Additive",
    "Contexts",
    "DependencyAdditive",
    "FewShotMethod",
    "MatrixAdditive",
    "episodes",
]
