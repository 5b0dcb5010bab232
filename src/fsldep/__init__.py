"""Few-shot word vectors from dependency parses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fsldep.errors import FsldepError

if TYPE_CHECKING:
    from fsldep.api import Result, Space, Use, load, read_conllu
    from fsldep.api.runs import evaluate, prepare, train

__all__ = [
    "FsldepError",
    "Result",
    "Space",
    "Use",
    "evaluate",
    "load",
    "prepare",
    "read_conllu",
    "train",
]


def __getattr__(name: str) -> Any:
    """On first use, so that `--help` is quick and inference needs none of training's libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'fsldep' has no attribute {name!r}")
    module = "fsldep.api.runs" if name in ("evaluate", "prepare", "train") else "fsldep.api"
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return __all__
