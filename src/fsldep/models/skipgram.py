"""Skip-Gram with negative sampling (Mikolov et al. 2013)."""

from typing import Any

from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import whole
from fsldep.feed.windows import WindowFeed
from fsldep.models.base import BackgroundModel
from fsldep.space import CONTEXT_VECTORS


class SkipGram(BackgroundModel):
    """u = e_t . o_c, where c is a word within `window` words of t."""

    name = "skipgram"
    parts = frozenset({CONTEXT_VECTORS})

    def __init__(self, *, window: int, **shared: Any) -> None:
        super().__init__(**shared)
        self.save_hyperparameters(logger=False)
        self.window = whole("model.window", window)

    def make_feed(self, corpus: TrainingCorpus) -> WindowFeed:
        return WindowFeed(corpus.vocabulary, window=self.window, **self.feed_settings)
