"""Methods that read sentences with a pretrained masked language model. They need the extra `lm`."""

from fsldep.fewshot.language.dep_alacarte_lm import LanguageALaCarte
from fsldep.fewshot.language.substitutes import Substitutes

__all__ = ["LanguageALaCarte", "Substitutes"]
