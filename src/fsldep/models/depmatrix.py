"""The Dependency Matrix model (Czarnowska et al. 2019; Preda and Emerson 2022)."""

import math
from typing import Any, Literal

import torch

from fsldep.core.settings import Count, Flag, Positive, Probability
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.migrations import FIRST_MATRIX_MODEL
from fsldep.models.embedding_model import Pretrained
from fsldep.models.feed.base import Feed
from fsldep.models.feed.extended import ExtendedArcFeed
from fsldep.models.kernel_model import KernelModel
from fsldep.models.kernels.base import Table, Tables
from fsldep.space import CONTEXT_VECTORS, MATRICES

_BANDS = {"full": 0, "diagonal": 1, "block_diagonal": 2}  # how `Tables` stores each form
_PAPER_RATE = 0.025
_FULL_RATE_SCALE = 6  # by which full matrices get the paper's rate up to 57,600 tokens


class DependencyMatrix(KernelModel):
    """Scores an arc as u = v_t T_d v_c (Eq. 9) if `tied`, or else as u = e_t T_d o_c (Eq. 2).

    Each direction of each label has its own matrix T_d, which starts as the identity. Windows and
    folded prepositions are further labels, which the paper does not have. They improve the vectors,
    and their matrices are not saved with the space.

    Args:
        tied: Whether a word has one vector, or one as a target and one as a context.
        relation: The form of a matrix. The paper's footnote names the two sparse ones, of which
            `block_diagonal` has the 2 x 2 blocks of Bertolini et al. 2021.
        fixed_signs: Take Zobnin and Elistratova's diagonal of 1s and -1s, which is not trained.
        matrix_rate: Adagrad's learning rate for matrices. None takes 0.025, or for full
            matrices at most 6 / sqrt(the corpus's tokens).
        window: How far apart the words may be that are linked whatever their parse, under one
            further label. None links none.
        fold_prepositions: Whether "saw -prep-> with -pobj-> lens" also gives the arc
            "saw -prep_with-> lens".
        shared: The settings of `KernelModel`.
    """

    name = "depmatrix"
    first_revision = FIRST_MATRIX_MODEL

    def __init__(
        self,
        *,
        tied: Flag = True,
        relation: Literal["full", "diagonal", "block_diagonal"] = "full",
        fixed_signs: Flag = False,
        matrix_rate: Positive | None = None,
        window: Count | None = 5,
        fold_prepositions: Flag = True,
        whitening: Probability | None = 0.5,
        **shared: Any,
    ) -> None:
        super().__init__(whitening=whitening, **shared)
        self.window = self.settings["window"]
        self.fold_prepositions = self.settings["fold_prepositions"]
        self.tied = self.settings["tied"]
        self.bands = _BANDS[relation]
        self.fixed_signs = self.settings["fixed_signs"]
        self.matrix_rate = self.settings["matrix_rate"]
        self.parts = frozenset({MATRICES} if tied else {MATRICES, CONTEXT_VECTORS})
        if fixed_signs and relation != "diagonal":
            raise FsldepError("model.fixed_signs=true needs model.relation=diagonal.")
        self._check_dim()

    def start_from(self, pretrained: Pretrained) -> None:
        super().start_from(pretrained)
        self._check_dim()

    def _check_dim(self) -> None:
        if self.bands == _BANDS["block_diagonal"] and self.dim % 2:
            raise FsldepError(f"block_diagonal needs an even model.dim, not {self.dim}.")

    def make_feed(self, corpus: TrainingCorpus) -> Feed:
        further = {"window": self.window, "fold_prepositions": self.fold_prepositions}
        return ExtendedArcFeed(corpus, **further, **self.feed_settings)

    def make_tables(self, corpus: TrainingCorpus, feed: Feed) -> Tables:
        """Make one or two vectors for each word, and a matrix for each directed label."""
        targets = self.vector_table(len(corpus.vocabulary))
        contexts = targets if self.tied else self.vector_table(len(corpus.vocabulary))
        start = torch.eye(self.dim)
        if self.bands:
            start = torch.zeros(self.bands, self.dim)
            start[0] = 1  # the first band is the diagonal
        if self.fixed_signs:
            start[0, (self.dim + 1) // 2 :] = -1
        rate = self._choose_matrix_rate(corpus.store.token_count)
        matrices = Table(start.repeat(feed.label_count, 1, 1), rate=rate, rowwise=False)
        return Tables(targets, contexts, matrices, self.bands)

    def _choose_matrix_rate(self, corpus_tokens: int) -> float:
        """Choose the matrices' learning rate, which for full ones falls as the corpus grows.

        Full matrices that move far from the identity make worse vectors. Adagrad moves them by
        the root of the number of steps, so this keeps that distance the same for any corpus.
        """
        if self.fixed_signs:
            return 0.0
        if self.matrix_rate:
            return self.matrix_rate
        if self.bands:
            return _PAPER_RATE
        return min(_PAPER_RATE, _FULL_RATE_SCALE / math.sqrt(corpus_tokens))
