"""The Dependency Matrix model (Czarnowska et al. 2019; Preda and Emerson 2022)."""

from typing import Any

import torch

from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import flag, number
from fsldep.feed.arcs import ArcFeed
from fsldep.feed.base import Feed
from fsldep.kernels import Table, Tables
from fsldep.models.base import BackgroundModel
from fsldep.space import CONTEXT_VECTORS, MATRICES


class DependencyMatrix(BackgroundModel):
    """u = v_t T_d v_c (Eq. 9) if `tied`, else u = e_t T_d o_c (Eq. 2).

    Each direction of each label has its own matrix T_d, which starts as the identity.
    """

    name = "depmatrix"

    def __init__(self, *, tied: bool, matrix_rate: float, **shared: Any) -> None:
        super().__init__(**shared)
        self.save_hyperparameters(logger=False)
        self.tied = flag("model.tied", tied)
        self.matrix_rate = number("model.matrix_rate", matrix_rate)
        self.parts = frozenset({MATRICES} if tied else {MATRICES, CONTEXT_VECTORS})

    def make_feed(self, corpus: TrainingCorpus) -> ArcFeed:
        return ArcFeed(corpus, **self.feed_settings)

    def make_tables(self, word_count: int, feed: Feed) -> Tables:
        targets = self.vector_table(word_count)
        contexts = targets if self.tied else self.vector_table(word_count)
        identities = torch.eye(self.dim).repeat(feed.label_count, 1, 1)
        return Tables(targets, contexts, Table(identities, rate=self.matrix_rate, rowwise=False))
