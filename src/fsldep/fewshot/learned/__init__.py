"""Few-shot methods that are fitted to a space. Using one needs PyTorch, but no trainer."""

from fsldep.fewshot.learned.alacarte import ALaCarte, FormContext, NeuralALaCarte
from fsldep.fewshot.learned.dep_alacarte import (
    DependencyALaCarte,
    NoParseALaCarte,
    SpellingALaCarte,
)
from fsldep.fewshot.learned.method import LearnedMethod, Network

__all__ = [
    "ALaCarte",
    "DependencyALaCarte",
    "FormContext",
    "LearnedMethod",
    "Network",
    "NeuralALaCarte",
    "NoParseALaCarte",
    "SpellingALaCarte",
]
