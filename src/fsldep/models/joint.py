"""One space from both window and dependency contexts."""

from typing import Any

from fsldep.core.settings import Count
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.depskipgram import DependencySkipGram
from fsldep.models.feed.joint import JointFeed
from fsldep.space import CONTEXT_VECTORS


class Joint(DependencySkipGram):
    """Skip-Gram's u = e_t . o_c and dependency Skip-Gram's u = e_t . o_(c, d), with one e_t.

    `window` is `SkipGram`'s, and the other settings are those of `DependencySkipGram`.
    """

    name = "joint"
    parts = frozenset({CONTEXT_VECTORS})  # the windows'

    def __init__(
        self, *, window: Count = 5, negatives: Count = 5, tile_size: Count = 256, **shared: Any
    ) -> None:
        super().__init__(negatives=negatives, tile_size=tile_size, **shared)
        self.window = window

    def make_feed(self, corpus: TrainingCorpus) -> JointFeed:
        arcs = super().make_feed(corpus)
        return JointFeed(corpus.vocabulary, arcs, window=self.window, **self.feed_settings)
