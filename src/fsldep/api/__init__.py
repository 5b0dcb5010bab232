"""The Python interface. `runs` has the part that needs Lightning and Hydra."""

from fsldep.api.space import Space, load, read_conllu
from fsldep.inference.result import Result
from fsldep.uses.finding import Use

__all__ = ["Result", "Space", "Use", "load", "read_conllu"]
