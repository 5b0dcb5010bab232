"""A background space, and its files."""

from fsldep.space.files import load, save
from fsldep.space.space import CONTEXT_VECTORS, MATRICES, Space, unit

__all__ = ["CONTEXT_VECTORS", "MATRICES", "Space", "load", "save", "unit"]
