"""The fits that come with fsldep, for spaCy's English vectors. scripts/ready_fits.py makes them."""

from collections import ChainMap
from dataclasses import replace
from pathlib import Path

from fsldep.space.fits import FitFolder
from fsldep.space.vector_space import VectorSpace, fingerprint_vectors

FOLDER = Path(__file__).parent
NAME = "dep_alacarte"
ORIGIN = "the fit that comes with fsldep"
_FIRST_ROWS = 2001  # a network tells these rows apart, and knows the others only by their vectors


def fingerprint_first_rows(space: VectorSpace) -> str:
    """Hash a space's first words and vectors, which stay when it is limited or extended."""
    return fingerprint_vectors(space.words[:_FIRST_ROWS], space.vectors[:_FIRST_ROWS])


def with_ready_fit(space: VectorSpace) -> VectorSpace:
    """Add the ready fit for a space's vectors, if there is one. Its own fits take precedence."""
    fingerprint = fingerprint_first_rows(space)
    for fitted in FitFolder(FOLDER).values():
        if fitted.space == fingerprint:
            targets = fitted.targets[fitted.targets < len(space.words)]
            ready = {NAME: fitted._replace(space=space.fingerprint, targets=targets)}
            return replace(space, fits=ChainMap(space.fits, ready))  # type: ignore[arg-type]
    return space


def is_ready(space: VectorSpace, name: str) -> bool:
    """Whether the space's fit of a method is one that comes with fsldep."""
    return name in space.fits and space.fits[name].origin == ORIGIN
