"""A space of word vectors, the methods that were fitted to it, and its files."""

from fsldep.space.files import load, save
from fsldep.space.fits import Fit, FitFolder
from fsldep.space.vector_space import CONTEXT_VECTORS, MATRICES, MAX_DIM, VectorSpace, unit

__all__ = [
    "CONTEXT_VECTORS",
    "MATRICES",
    "MAX_DIM",
    "Fit",
    "FitFolder",
    "VectorSpace",
    "load",
    "save",
    "unit",
]
