"""The fits that come with fsldep, for spaCy's vectors. scripts/ready_fits.py makes them."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fsldep.space.fits import EARLIER, LOST, Fit, FitFolder, read_priorities
from fsldep.space.vector_space import VectorSpace, fingerprint_vectors

FOLDER = Path(__file__).parent
CONTEXT_NAME, SPELLING_NAME = "dep_alacarte", "dep_alacarte_spelling"
# Stored fits are recognised by this text, so it must not change.
ORIGIN = "the fit that comes with fsldep"
_FIRST_ROWS = 2001  # a network tells these rows apart, and knows the others only by their vectors
_SPELLER_WORDS = 25_000  # `Ngrams` has two rows for a word, and a ready speller needs 50,000


def fingerprint_first_rows(space: VectorSpace) -> str:
    """Hash a space's first words and vectors, which stay when it is limited or extended."""
    return fingerprint_vectors(space.words[:_FIRST_ROWS], space.vectors[:_FIRST_ROWS])


def name_method(fitted: Fit) -> str:
    """Name the method that a ready fit is for, since its file is named after a pipeline."""
    return SPELLING_NAME if fitted.settings["spelling"] else CONTEXT_NAME


def with_ready_fits(space: VectorSpace) -> VectorSpace:
    """Add the ready fits for a space's vectors, if there are any. Its own fits take precedence."""
    fingerprint = fingerprint_first_rows(space)
    ready: dict[str, Fit] = {}
    for fitted in FitFolder(FOLDER).values():
        if fitted.space == fingerprint:
            targets = fitted.targets[fitted.targets < len(space.words)]
            ready[name_method(fitted)] = fitted._replace(space=space.fingerprint, targets=targets)
    if len(space.words) < _SPELLER_WORDS:
        ready.pop(SPELLING_NAME, None)
    own = [name for name, priority in read_priorities(space.fits).items() if priority != LOST]
    if SPELLING_NAME in ready and any(not name.endswith(EARLIER) for name in own):
        ready[SPELLING_NAME] = ready[SPELLING_NAME]._replace(priority=LOST)  # so it is no default
    return replace(space, fits=ChainMap(space.fits, ready)) if ready else space  # type: ignore[arg-type]


def is_ready(space: VectorSpace, name: str) -> bool:
    """Whether the space's fit of a method is one that comes with fsldep."""
    return name in space.fits and space.fits[name].origin == ORIGIN


def has_ready_speller(fits: Mapping[str, Fit]) -> bool:
    """Whether the fit that reads spelling has the speller that comes with fsldep."""
    return SPELLING_NAME in fits and ORIGIN in fits[SPELLING_NAME].origin
