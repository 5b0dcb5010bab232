"""Skip-Gram with negative sampling, on words in a window, on dependency contexts, or on both.

A triple's score u is the product of its target's vector e and its context's vector o. The three
models differ only in what a context is.
"""

from typing import Any

from fsldep.core.settings import Count, Flag, Probability
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.base import Feed
from fsldep.models.feed.labelled import LabelledContextFeed
from fsldep.models.feed.windows import JointFeed, WindowFeed
from fsldep.models.kernel_model import KernelModel
from fsldep.space import CONTEXT_VECTORS


class SkipGram(KernelModel):
    """Skip-Gram (Mikolov et al. 2013), which scores u = e_t . o_c for a word c near t.

    Args:
        window: How many words a context may be from its target.
        shared: The settings of `KernelModel`, which also explains `tile_size`.
    """

    name = "skipgram"
    parts = frozenset({CONTEXT_VECTORS})

    def __init__(self, *, window: Count = 5, tile_size: Count = 256, **shared: Any) -> None:
        super().__init__(tile_size=tile_size, **shared)
        self.window = self.settings["window"]

    @property
    def reads_parses(self) -> bool:
        return type(self).make_feed is not SkipGram.make_feed  # a subclass's own feed may

    def make_feed(self, corpus: TrainingCorpus) -> WindowFeed:
        return WindowFeed(corpus.vocabulary, window=self.window, **self.feed_settings)


class DependencySkipGram(KernelModel):
    """Dependency Skip-Gram (Levy and Goldberg 2014), which scores u = e_t . o_(c, d).

    Each pair of a word c and a directed label d is a context with a vector of its own.

    Args:
        context_min_count: Rarer pairs are left out.
        fold_prepositions: Whether "saw -prep-> with -pobj-> lens" is "saw -prep_with-> lens".
        two_arcs: Whether grandparents, grandchildren and neighbouring siblings are contexts too.
        shared: The settings of `KernelModel`.
    """

    name = "depskipgram"
    parts: frozenset[str] = frozenset()  # its context vectors do not belong to words

    def __init__(
        self,
        *,
        context_min_count: Count = 10,
        fold_prepositions: Flag = True,
        two_arcs: Flag = False,
        whitening: Probability | None = 0.25,
        **shared: Any,
    ) -> None:
        super().__init__(whitening=whitening, **shared)
        self.context_min_count = self.settings["context_min_count"]
        self.fold_prepositions = self.settings["fold_prepositions"]
        self.two_arcs = self.settings["two_arcs"]

    def make_feed(self, corpus: TrainingCorpus) -> Feed:
        return LabelledContextFeed(
            corpus,
            min_count=self.context_min_count,
            fold_prepositions=self.fold_prepositions,
            two_arcs=self.two_arcs,
            **self.feed_settings,
        )


class Joint(DependencySkipGram):
    """Trains one target vector e_t on the triples of both `SkipGram` and `DependencySkipGram`.

    It takes the settings of both.
    """

    name = "joint"
    parts = frozenset({CONTEXT_VECTORS})  # only those of the window's words are saved

    def __init__(
        self,
        *,
        window: Count = 5,
        negatives: Count = 5,
        whitening: Probability | None = None,
        tile_size: Count = 256,
        **shared: Any,
    ) -> None:
        super().__init__(negatives=negatives, whitening=whitening, tile_size=tile_size, **shared)
        self.window = self.settings["window"]

    def make_feed(self, corpus: TrainingCorpus) -> JointFeed:
        arcs = super().make_feed(corpus)
        return JointFeed(corpus.vocabulary, arcs, window=self.window, **self.feed_settings)
