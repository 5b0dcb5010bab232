"""The fits that come with fsldep, for spaCy's English vectors. scripts/ready_fits.py makes them."""

import hashlib
from collections import ChainMap
from dataclasses import replace
from pathlib import Path

import numpy as np

from fsldep.space.fits import FitFolder
from fsldep.space.vector_space import VectorSpace

FOLDER = Path(__file__).parent
NAME, ORIGIN = "dep_alacarte", "the fit that comes with fsldep"
_HEAD = 2001  # a network tells these rows apart, and knows the others only by their vectors


def head_of(space: VectorSpace) -> str:
    """A fingerprint that a space keeps when it is limited or extended."""
    digest = hashlib.sha256("\n".join(space.words[:_HEAD]).encode())
    digest.update(np.ascontiguousarray(space.vectors[:_HEAD]).data)
    return digest.hexdigest()[:20]


def with_ready_fit(space: VectorSpace) -> VectorSpace:
    """If there is one for these vectors. A fit that the space holds itself comes first."""
    head = head_of(space)
    for fitted in FitFolder(FOLDER).values():
        if fitted.space == head:
            targets = fitted.targets[fitted.targets < len(space.words)]
            own = {NAME: fitted._replace(space=space.fingerprint, targets=targets)}
            return replace(space, fits=ChainMap(space.fits, own))  # type: ignore[arg-type]
    return space


def is_ready(space: VectorSpace, name: str) -> bool:
    return name in space.fits and space.fits[name].origin == ORIGIN
