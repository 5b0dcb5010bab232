"""Dependency Skip-Gram (Levy and Goldberg 2014)."""

from typing import Any

from fsldep.core.settings import Count, Flag
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.feed.base import Feed
from fsldep.models.feed.labelled import LabelledContextFeed
from fsldep.models.kernel_model import KernelModel


class DependencySkipGram(KernelModel):
    """u = e_t . o_(c, d): each pair of a word and a directed label is a context of its own.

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
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        self.context_min_count = context_min_count
        self.fold_prepositions, self.two_arcs = fold_prepositions, two_arcs

    def make_feed(self, corpus: TrainingCorpus) -> Feed:
        return LabelledContextFeed(
            corpus,
            min_count=self.context_min_count,
            fold_prepositions=self.fold_prepositions,
            two_arcs=self.two_arcs,
            **self.feed_settings,
        )
