"""Few-shot methods: parsed contexts and a space in, vectors out."""

from fsldep.fewshot.additive import Additive
from fsldep.fewshot.base import FewShotMethod
from fsldep.fewshot.contexts import Contexts, episodes
from fsldep.fewshot.dep_additive import DependencyAdditive
from fsldep.fewshot.dm_additive import MatrixAdditive

__all__ = [
    "Additive",
    "Contexts",
    "DependencyAdditive",
    "FewShotMethod",
    "MatrixAdditive",
    "episodes",
]
