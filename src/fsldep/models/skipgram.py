"""Skip-Gram with negative sampling (Mikolov et al. 2013)."""

from typing import Any

from fsldep.core.settings import Count
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.windows import WindowFeed
from fsldep.models.kernel_model import KernelModel
from fsldep.space import CONTEXT_VECTORS


class SkipGram(KernelModel):
    """u = e_t . o_c, where c is a word within `window` words of t.

    The other settings are those of `KernelModel`.
    """

    name = "skipgram"
    parts = frozenset({CONTEXT_VECTORS})

    def __init__(self, *, window: Count = 5, tile_size: Count = 256, **shared: Any) -> None:
        super().__init__(tile_size=tile_size, **shared)
        self.window = window

    def make_feed(self, corpus: TrainingCorpus) -> WindowFeed:
        return WindowFeed(corpus.vocabulary, window=self.window, **self.feed_settings)
