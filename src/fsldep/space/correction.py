"""The correction that a harvest learns from its corpus, which the extended space keeps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Correction(NamedTuple):
    """A linear map from the vectors that one method infers in a domain toward the true ones.

    `inference/correction.py` fits it.
    """

    method: str  # a fingerprint of the method with its settings and weights
    matrix: np.ndarray  # (dim, dim), by which an inferred vector is multiplied
    calibration: Sequence[float] = ()  # the confidence's coefficients for the corrected vectors
