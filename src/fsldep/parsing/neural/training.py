"""Train the tagger and then the parser on a treebank, each as a LightningModule, and score them."""

import logging
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from fsldep.core.sentence import concatenate_ranges
from fsldep.errors import FsldepError
from fsldep.parsing.neural.model import ParserModel
from fsldep.parsing.neural.networks import (
    FIRST_ID,
    Lexicon,
    make_windows,
    project_pretrained,
    to_lexicon_form,
)
from fsldep.parsing.neural.transitions import FEATURE_CHILDREN, make_projective, run_oracle
from fsldep.parsing.neural.treebank import (
    ROOT,
    ParserSchedule,
    Treebank,
    compare_parses,
    find_tag_ids,
    renumber,
)

log = logging.getLogger(__name__)

MAX_TAGS = 300  # pairs of UPOS and XPOS; with more, only UPOS is used
MAX_LABELS = 500

_WARM_UP = 0.03  # the share of the steps in which the learning rate rises
_CHUNK_TOKENS = 250_000  # whose examples are made and shuffled together
_CHUNK_SENTENCES = 500  # whose examples are made together where their order does not matter

Examples = tuple[np.ndarray, ...]  # a network's inputs, and last the right classes


def build_parser_model(
    train: Treebank,
    language: str,
    sizes: dict[str, Any],
    pretrained: tuple[Sequence[str], np.ndarray] | None,
) -> ParserModel:
    """Make an untrained model for a treebank's words, tags and labels.

    `pretrained` has words and their vectors, from which the embeddings start.
    """
    sentences = train.sentences
    counts = np.bincount(sentences.tokens["word"], minlength=len(sentences.words)).tolist()
    lexicon = Lexicon.build(
        zip(sentences.words, counts, strict=True), pretrained[0] if pretrained else ()
    )
    tags = [train.tag_names[index] for index, _ in Counter(train.tags.tolist()).most_common()]
    if len(tags) > MAX_TAGS:
        log.info("The treebank has %d pairs of tags, so only UPOS is used", len(tags))
        tags = list(dict.fromkeys(tag if tag[0] == "_" else (tag[0], "_") for tag in tags))
    arcs = np.unique(sentences.tokens["label"][sentences.tokens["head"] != 0])
    labels = sorted({_to_arc_label(sentences.labels[arc]) for arc in arcs})
    if not labels:
        raise FsldepError("The treebank has no trees: each of its sentences is a single word.")
    if len(labels) > MAX_LABELS or len(tags) > MAX_TAGS:
        raise FsldepError(
            f"The treebank is past the limit of {MAX_TAGS} tags or {MAX_LABELS} labels. Check "
            "that its columns are in CoNLL-U's order."
        )
    start = project_pretrained(lexicon, *pretrained, sizes["dim"]) if pretrained else None
    return ParserModel(lexicon, start, tags=tags, labels=labels, language=language, sizes=sizes)


def _to_arc_label(label: str) -> str:
    """Relabel an arc that a treebank calls a root, since the parser keeps that label for roots."""
    return "dep" if label == ROOT else label


def fit(
    model: ParserModel,
    train: Treebank,
    dev: Treebank,
    schedules: tuple[ParserSchedule, ParserSchedule],
    make_trainer: Callable[[int, str], Trainer],
    seed: int,
) -> None:
    """Train a model's tagger and then its parser, each by its own schedule.

    `make_trainer` takes the number of epochs and a title for the progress bar.
    """
    tagger_schedule, parser_schedule = schedules
    windows = TaggerBatches(train, model, tagger_schedule.batch_size, seed)
    tagger = TaggerModule(model, windows, tagger_schedule, dev)
    make_trainer(tagger_schedule.epochs, "Tagger").fit(tagger, windows)

    configurations = ParserBatches(train, model, parser_schedule.batch_size, seed)
    log.info(f"Lifted {configurations.lifted:,} non-projective arcs, of {len(train.tags):,}")
    configurations.taggings.append(tagger.predict_noisy_tags())
    trainer = make_trainer(parser_schedule.epochs, "Parser")
    trainer.fit(ParserModule(model, configurations, parser_schedule, dev), configurations)
    model.clear_precomputed()


def score_parser(
    model: ParserModel,
    gold: Treebank,
    *,
    gold_tags: bool,
    subsets: dict[str, set[str]] | None = None,
) -> dict[str, float]:
    """Compute UAS, LAS and the tagger's accuracy, as percentages of all tokens with punctuation.

    With `gold_tags`, the parser is given the treebank's tags. Each of the `subsets` gets its own
    LAS, over the tokens whose lexicon forms it does not list.
    """
    sentences = gold.sentences
    tags = find_tag_ids(gold.tag_names, model.tags)[gold.tags]
    words = sentences.tokens["word"]
    found = model.analyse(words, sentences.words, sentences.starts, tags if gold_tags else None)
    is_right = compare_parses(found.sentences, sentences)
    if not gold_tags:
        is_right["tags"] = found.tags == tags
    scores = {name: 100 * float(marks.mean()) for name, marks in is_right.items()}
    for name, known in (subsets or {}).items():
        is_new = np.array([to_lexicon_form(word) not in known for word in sentences.words])[words]
        if is_new.any():
            scores[f"las_{name}"] = 100 * float(is_right["las"][is_new].mean())
            scores[f"{name}_tokens"] = int(is_new.sum())
    return scores


class TreebankBatches(ABC):
    """A treebank's examples in shuffled batches. Each pass over them is a new epoch."""

    def __init__(self, treebank: Treebank, model: ParserModel, batch_size: int, seed: int) -> None:
        self.sentences, self.model, self.batch_size = treebank.sentences, model, batch_size
        self.random = np.random.default_rng(seed)
        self.rows = model.lexicon.encode(self.sentences.words)
        self.words = self.sentences.tokens["word"]
        self.example_count = len(self.words)  # in an epoch, unless a subclass sets another
        self.tags = find_tag_ids(treebank.tag_names, model.tags)[treebank.tags]
        id_count = FIRST_ID + len(model.lexicon.words)
        self.counts = torch.from_numpy(np.bincount(self.rows[self.words, 0], minlength=id_count))
        self.counts[:FIRST_ID] = len(self.words)  # so that word dropout all but spares these ids

    @abstractmethod
    def make_examples(self, tokens: np.ndarray, starts: np.ndarray) -> Examples:
        """Make the examples of some sentences, given their tokens' indices and their starts."""

    def cut_in_order(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the whole treebank in chunks, as arguments for `make_examples`."""
        for first in range(0, len(self.sentences), _CHUNK_SENTENCES):
            bounds = self.sentences.starts[first : first + _CHUNK_SENTENCES + 1]
            yield np.arange(bounds[0], bounds[-1]), bounds - bounds[0]

    def __len__(self) -> int:
        return math.ceil(self.example_count / self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        order = self.random.permutation(len(self.sentences))
        chunks = np.array_split(order, min(len(order), 1 + len(self.words) // _CHUNK_TOKENS))
        left_over: Examples = ()  # too few for a batch, so they join the next chunk
        for chunk in chunks:
            lengths = self.sentences.lengths[chunk]
            tokens = concatenate_ranges(self.sentences.starts[chunk], lengths)
            examples = self.make_examples(tokens, np.append(0, lengths.cumsum()))
            if left_over:
                examples = tuple(map(np.concatenate, zip(left_over, examples, strict=True)))
            shuffled = self.random.permutation(len(examples[0]))
            end = len(shuffled)
            if chunk is not chunks[-1]:
                end -= end % self.batch_size
            for first in range(0, end, self.batch_size):
                chosen = shuffled[first : first + self.batch_size]
                yield tuple(torch.from_numpy(array[chosen]).long() for array in examples)
            left_over = tuple(array[shuffled[end:]] for array in examples)


class TaggerBatches(TreebankBatches):
    """An example is a token's window of words, with its tag."""

    def make_examples(self, tokens: np.ndarray, starts: np.ndarray) -> Examples:
        reach, no_token = self.model.tagger.window, len(self.rows) - 1
        windows = make_windows(self.words[tokens], starts, reach, no_token)
        return self.rows.astype(np.int32)[windows], self.tags[tokens]


class ParserBatches(TreebankBatches):
    """An example is a configuration on the way to a tree made projective, with its right move."""

    def __init__(self, treebank: Treebank, model: ParserModel, batch_size: int, seed: int) -> None:
        super().__init__(treebank, model, batch_size, seed)
        sentences = self.sentences
        heads = make_projective(sentences.starts, sentences.heads)
        self.head_offsets = heads - np.arange(len(self.words))
        self.lifted = np.count_nonzero(self.head_offsets != sentences.tokens["head"])
        names = [_to_arc_label(label) for label in sentences.labels]
        self.labels = renumber(sentences.tokens["label"], names, model.labels).astype(np.int64)
        self.taggings = [self.tags]  # each sentence takes one of these at random
        self.example_count = sum(len(self._find_moves(*chunk)[1]) for chunk in self.cut_in_order())

    def make_examples(self, tokens: np.ndarray, starts: np.ndarray) -> Examples:
        seen, moves = self._find_moves(tokens, starts)
        taggings = np.stack([tags[tokens] for tags in self.taggings])
        chosen = self.random.integers(len(taggings), size=len(starts) - 1)
        tags = taggings[np.repeat(chosen, np.diff(starts)), np.arange(len(tokens))]
        # Each array gets a last entry that stands for no token.
        tags = np.append(tags, len(self.model.tags)).astype(np.int32)
        words = self.rows[np.append(self.words[tokens], -1), 0].astype(np.int32)
        labels = np.append(self.labels[tokens], len(self.model.labels)).astype(np.int32)
        return words[seen], tags[seen], labels[seen[:, -FEATURE_CHILDREN:]], moves

    def _find_moves(self, tokens: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        heads = self.head_offsets[tokens] + np.arange(len(tokens))
        return run_oracle(starts, heads, self.labels[tokens])


class _Classifier(LightningModule):
    """Trains one of the networks to minimise its mean cross-entropy plus (l2 / 2) |weights|^2."""

    counts: Tensor
    name: str

    def __init__(
        self, model: ParserModel, batches: TreebankBatches, schedule: ParserSchedule, dev: Treebank
    ) -> None:
        super().__init__()
        self.model, self.batches, self.schedule, self.dev = model, batches, schedule, dev
        self.register_buffer("counts", batches.counts)

    def draw_dropped(self, words: Tensor) -> Tensor:
        """Mark words to count as unseen, the rarer the likelier (Kiperwasser and Goldberg 2016)."""
        dropout = self.schedule.word_dropout
        draws = torch.rand(words.shape, device=self.device)
        return draws * (dropout + self.counts[words]) < dropout

    def training_step(self, batch: tuple[Tensor, ...], index: int) -> Tensor:
        *inputs, classes = batch
        loss = nn.functional.cross_entropy(self(*inputs), classes)
        self.log(f"{self.name}/loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Use Adam, with a learning rate that rises briefly and then falls in a line to 0."""
        steps = self.schedule.epochs * len(self.batches)
        network = self.model.tagger if self.name == "tagger" else self.model.network
        optimizer = torch.optim.Adam(
            network.parameters(), self.schedule.rate, weight_decay=self.schedule.l2, fused=True
        )

        def scale_rate(step: int) -> float:
            return min((step + 1) / (1 + _WARM_UP * steps), 1 - step / steps)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, scale_rate)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }


class TaggerModule(_Classifier):
    """Trains the tagger, and logs its development accuracy after each epoch."""

    name = "tagger"

    def forward(self, rows: Tensor) -> Tensor:
        return self.model.tagger(rows, self.draw_dropped(rows[..., 0]), self.schedule.dropout)

    def on_train_epoch_end(self) -> None:
        sentences = self.dev.sentences
        found = self.model.tag(sentences.tokens["word"], sentences.words, sentences.starts)
        is_right = found == find_tag_ids(self.dev.tag_names, self.model.tags)[self.dev.tags]
        self.log("tagger/dev_tags", 100 * is_right.mean(), prog_bar=True)

    @torch.no_grad()
    def predict_noisy_tags(self) -> np.ndarray:
        """Tag the training set with dropout on, which gives about the mistakes of new text."""
        tags = []
        for chunk in self.batches.cut_in_order():
            rows, _ = self.batches.make_examples(*chunk)
            tags.append(self(torch.from_numpy(rows).long().to(self.device)).argmax(1))
        return torch.cat(tags).cpu().numpy()


class ParserModule(_Classifier):
    """Trains the parser, and logs its development LAS after each epoch."""

    name = "parser"

    def forward(self, words: Tensor, tags: Tensor, labels: Tensor) -> Tensor:
        dropped = self.draw_dropped(words)
        return self.model.network(words, tags, labels, dropped, self.schedule.dropout)

    def on_train_epoch_end(self) -> None:
        self.model.clear_precomputed()
        scores = score_parser(self.model, self.dev, gold_tags=False)
        self.log("parser/dev_las", scores["las"], prog_bar=True)
