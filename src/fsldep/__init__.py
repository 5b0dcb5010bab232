"""Few-shot word vectors from dependency parses."""

from fsldep.errors import FsldepError
from fsldep.space import Space, load

__all__ = ["FsldepError", "Space", "load"]
