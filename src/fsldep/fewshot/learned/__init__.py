"""Few-shot methods that are fitted to a space. Using one needs PyTorch, but no trainer."""

from fsldep.fewshot.learned.alacarte import ALaCarte
from fsldep.fewshot.learned.dep_alacarte import (
    DependencyALaCarte,
    NoParseALaCarte,
    SpellingALaCarte,
)
from fsldep.fewshot.learned.form_context import FormContext
from fsldep.fewshot.learned.method import LearnedMethod
from fsldep.fewshot.learned.network import Network
from fsldep.fewshot.learned.neural_alacarte import NeuralALaCarte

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
