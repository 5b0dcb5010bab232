"""A word is like the words that could stand in its place."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fsldep.core.settings import NonNegative, Positive
from fsldep.core.vocabulary import UNKNOWN
from fsldep.fewshot.additive import compute_means_of_others
from fsldep.fewshot.language.model import MAX_CANDIDATES
from fsldep.fewshot.language.reader import LanguageModelMethod
from fsldep.space import VectorSpace, unit
from fsldep.uses.contexts import Contexts


@dataclass(kw_only=True, eq=False)
class Substitutes(LanguageModelMethod):
    """Averages the unit vectors of the words that a language model would put in the slot.

    A word with probability p and frequency rank r weighs (p r^rarity)^(1 / temperature).

    Args:
        rarity: How much rare words are favoured.
        temperature: Above 1, the unlikelier words count for more.
        centring: This share of the mean of all the model's words is taken away.
    """

    name = "substitutes"

    rarity: NonNegative = 0.7
    temperature: Positive = 1.5
    centring: NonNegative = 0.5

    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        if not len(contexts):
            return np.zeros((0, space.vectors.shape[1]), np.float32)
        _, rows, log_probabilities = self.reader.read(space, contexts, self.device, MAX_CANDIDATES)
        ranks = 1 + np.argsort(-space.vocabulary.counts, kind="stable").argsort()
        log_ranks = np.log(ranks, dtype=np.float32)[rows]
        logits = (log_probabilities + self.rarity * log_ranks) / self.temperature
        logits = np.where(rows == UNKNOWN, -1e30, logits)
        weights = np.exp(logits - logits.max(1, keepdims=True)) * (rows != UNKNOWN)

        # Only the rows that are used are read, so that a target's own vector never is.
        sentences, places = np.nonzero(weights)
        used, columns = np.unique(rows[sentences, places], return_inverse=True)
        shares = weights[sentences, places] / weights.sum(1)[sentences]
        mixture = csr_array((shares, (sentences, columns)), shape=(len(rows), len(used)))
        means = mixture @ unit(space.vectors[used])
        shifted = means - self.centring * self._compute_centres(space, contexts.targets)
        return (unit(shifted) * weights.any(1, keepdims=True)).astype(np.float32)

    def _compute_centres(self, space: VectorSpace, targets: np.ndarray) -> np.ndarray:
        """For each target, average the unit vectors of all the model's other words."""
        candidates = self.reader.find_candidates(space, self.device)
        rows = np.setdiff1d(candidates.rows[candidates.is_spaced], UNKNOWN)
        places = rows.searchsorted(targets).clip(max=len(rows) - 1)
        own = np.where(rows[places] == targets, places, UNKNOWN)
        return compute_means_of_others(unit(space.vectors[rows]), own)
