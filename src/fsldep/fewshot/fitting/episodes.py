"""Draw the batches of a fit. Each has some words, with their sentences and spellings."""

import copy
import math

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from fsldep.fewshot.fitting.examples import Pool, TargetSentences
from fsldep.fewshot.learned.method import Episodes, Network, attach_extras
from fsldep.space import VectorSpace
from fsldep.uses.names import make_up_name

_NEGATIVES = 1024  # other targets, which all the words of a batch share
_UNSPELLED = 0.1  # the share of words whose spelling is withheld
_SINGLES = 4  # a word's episodes of one sentence
_RUNS = 2  # a word's episodes of each larger size, below that of all its sentences


def mark_episodes(sentences: int, *, empty: bool) -> Tensor:
    """Mark which of a word's sentences each of its episodes has, as (episodes, sentences).

    The episodes are all of them, two halves, two quarters and so on, down to four single sentences.
    With `empty`, a last one has no sentence, so that a method learns to use the spelling alone.
    """
    runs = [(0, sentences)]
    size = sentences // 2
    while size:
        starts = range(0, sentences - size + 1, size)[: _SINGLES if size == 1 else _RUNS]
        runs += [(start, start + size) for start in starts]
        size //= 2
    if empty:
        runs.append((0, 0))
    places = torch.arange(sentences)
    return torch.stack([(start <= places) & (places < end) for start, end in runs]).float()


class EpisodeBatches(Dataset[Episodes]):
    """All the batches of a fit. Each depends on its index and the seed alone."""

    def __init__(
        self,
        examples: TargetSentences,
        space: VectorSpace,
        network: Network,
        seed: int,
        pool: Pool | None = None,
    ) -> None:
        self.examples = examples
        self.words = space.words
        self.seed = seed
        self.pool = pool
        # Loader processes get a copy with no weights, since a device's tensors cannot be sent.
        tensors = [*network.parameters(), *network.buffers()]
        self.network = copy.deepcopy(network, {id(each): each.to("meta") for each in tensors})

    def __len__(self) -> int:
        schedule = self.examples.schedule
        epoch = math.ceil(len(self.examples.targets) / schedule.batch_words)
        return max(schedule.min_steps, math.ceil(schedule.epochs * epoch))

    def __getitem__(self, index: int) -> Episodes:
        examples, network, schedule = self.examples, self.network, self.examples.schedule
        random = np.random.default_rng([self.seed, index])
        # This probability rises from 0 to 1, and its mean is the pool's share.
        pool_probability = ((index + 1) / len(self)) ** (1 / schedule.pool_share - 1)
        if self.pool and random.random() < pool_probability:
            chosen, places = self.pool.draw(schedule.batch_words, random)
            sentences = self.pool.sentences.take(places)
            tokens = network.read(examples.build_noisy_contexts(chosen, random, sentences))
            tokens = attach_extras(tokens, self.pool.extras, torch.from_numpy(places))
        else:
            chosen = examples.draw(schedule.batch_words, random)
            tokens = network.read(examples.build_noisy_contexts(chosen, random))
        rows = examples.targets[chosen]
        spellings = [self._draw_spelling(row, random) for row in rows]
        negatives = random.permutation(examples.targets)[:_NEGATIVES]
        return Episodes(
            torch.from_numpy(rows).long(),
            tokens,
            network.forms(spellings, examples.reserved),
            torch.from_numpy(negatives).long(),
        )

    def _draw_spelling(self, row: int, random: np.random.Generator) -> str:
        """Give the spelling that the network sees: the word's own, or none, or a made-up one."""
        draw = random.random()
        if draw <= _UNSPELLED:
            return ""
        renamed = draw > 1 - self.examples.schedule.renaming
        return make_up_name(self.words, random) if renamed else self.words[row]
