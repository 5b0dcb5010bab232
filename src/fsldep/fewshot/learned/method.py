"""The contract of the learned methods: a `Network`, its `Schedule`, and the `LearnedMethod`.

A network does the arithmetic, in PyTorch. A method holds the settings, makes the network, and gives
it the weights that a space has stored for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import ConfigDict
from torch import Tensor, nn
from torch.nn.functional import embedding_bag
from torch.utils._pytree import tree_map_only

from fsldep.core.settings import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Positive,
    Share,
    check_arguments,
    check_value,
    read_fields,
)
from fsldep.errors import FsldepError
from fsldep.fewshot.base import FewShotMethod
from fsldep.fewshot.learned.tokens import Tokens, take_nearest_tokens
from fsldep.space import Fit, VectorSpace
from fsldep.space.fits import make_damaged_fit_error, make_not_fitted_error, suggest_fit_command
from fsldep.uses.contexts import Contexts
from fsldep.uses.names import MADE_UP_NOUN

# Sentences or episodes that a network gets at once. A CPU's work should stay in its cache.
_CPU_CHUNK, _GPU_CHUNK = 256, 4096


class Episodes(NamedTuple):
    """One batch of a fit: some words to infer, each from several sets of sentences."""

    rows: Tensor  # (words,)
    tokens: Any  # what `Network.read` made of equally many sentences for each word
    forms: Any  # what `Network.forms` made of their spellings
    negatives: Tensor  # rows of other words


class TokensWithExtras(NamedTuple):
    """What a network encodes, if its method has `precompute`d something for the sentences."""

    tokens: Any
    extras: Any  # the same sentences' rows of that


def attach_extras(tokens: Any, extras: Any, sentences: slice | Tensor) -> Any:
    """Pair some sentences' tokens with their rows of the precomputed tensors, if there are any."""
    if extras is None:
        return tokens
    return TokensWithExtras(tokens, tree_map_only(Tensor, lambda tensor: tensor[sentences], extras))


class Network(nn.Module, ABC):
    """The weights and arithmetic of a learned method. A subclass needs `encode` and `decode`.

    Its state holds only what was learned. The space's own tables are not stored with it.
    """

    vectors: Tensor
    log_counts: Tensor
    width: int  # how many words of a sentence it reads
    parse = False  # whether it reads the tree
    mixed_precision = False  # whether a CPU that is fast at bfloat16 may use that to fit it

    def __init__(self, space: VectorSpace) -> None:
        super().__init__()
        self.dim = space.vectors.shape[1]
        self.labels = space.labels
        self.frozen("vectors", space.vectors)
        self.frozen("log_counts", np.log(space.vocabulary.counts, dtype=np.float32))

    def frozen(self, name: str, array: np.ndarray) -> None:
        """Keep an array as a buffer that follows the network to a device, but is not stored."""
        self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def calibrate(self, rows: Tensor, words: Sequence[str]) -> None:
        """Before fitting, take any statistics that are needed from the fitting targets."""

    def forms(self, words: Sequence[str], reserved: np.ndarray | None = None) -> Any:
        """Turn spellings into tensors for `decode`. Rows marked in `reserved` must not be used."""
        return ()

    def read(self, contexts: Contexts) -> Any:
        """Turn sentences into tensors for `encode`. To read their text, use `contexts.texts()`.

        Loader processes run this and `forms`, so neither may use a weight.
        """
        return take_nearest_tokens(contexts, self.labels, self.width, parse=self.parse)

    @abstractmethod
    def encode(self, tokens: Tokens) -> Tensor:
        """Turn each sentence into its code, as (sentences, features).

        The last feature is 1 for a sentence that gives any information, and otherwise 0.
        """

    @abstractmethod
    def decode(self, sums: Tensor, forms: Any) -> Tensor:
        """Turn sums of codes into vectors: (words, episodes, features) to (words, episodes, dim).

        A vector is zero where there is no information.
        """

    def losses(self, inferred: Tensor, episodes: Episodes) -> Tensor:
        """Compute the loss of each episode, as (words, episodes). This is the squared error."""
        return (inferred - self.vectors[episodes.rows, None]).square().sum(-1)


def move_to(device: str, tensors: Any) -> Any:
    """Move all the tensors in some nested tuples to a device."""
    return tree_map_only(Tensor, lambda tensor: tensor.to(device), tensors)


def lookup(table: Tensor, ids: Tensor) -> Tensor:
    """Give table[ids]. On the CPU this is several times faster, and its gradient deterministic."""
    return table.index_select(0, ids.flatten()).unflatten(0, ids.shape)


def sum_weighted_rows(table: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    """Compute weights @ table[ids], without copying those rows.

    `ids` is (n, width), `weights` is (n, sums, width), and the result is (n, sums, dim).
    """
    bags = ids[:, None].expand_as(weights).flatten(0, 1)
    sums = embedding_bag(bags, table, mode="sum", per_sample_weights=weights.flatten(0, 1))
    return sums.unflatten(0, weights.shape[:2])


def prepend_zero_row(table: Tensor) -> Tensor:
    """Put zeros before a table as row 0, where `Tokens.words` sends words with no vector."""
    return torch.cat([table.new_zeros(1, *table.shape[1:]), table])


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How a network is fitted. In a config, these settings stand at fewshot.METHOD.fit.

    Args:
        epochs: An epoch draws as many target words as there are.
        min_steps: A small corpus gets more epochs, until it has had this many batches.
        min_count: Rarer words are not targets.
        count_power: A target is drawn in proportion to its count, up to 512, to this power.
        sentences: How many are drawn for a target. Its episodes take all of them, then halves,
            and so on down to single sentences.
        batch_words: The number of targets in a batch.
        rate: AdamW's peak learning rate.
        weight_decay: AdamW's weight decay.
        word_dropout: The share of context words that count as unknown.
        arc_noise: The share of arcs that get a wrong label, as a parser gives to text without
            punctuation.
        subject_boost: The extra weight of a sentence that opens with its target as the subject,
            as a definition does.
        pool_words: For this many words, the sentences are parsed again with a made-up word in the
            slot. Those sentences are the pool.
        pool_share: The share of batches that come from the pool, which are mostly late ones.
        renaming: The share of targets that get an arbitrary name, for methods that read spelling.
    """

    __pydantic_config__ = ConfigDict(extra="forbid")

    epochs: Positive = 2
    min_steps: Natural = 0
    min_count: Count = 10
    count_power: NonNegative = 0
    sentences: Count = 8
    batch_words: Count = 64
    rate: Positive = 3e-3
    weight_decay: NonNegative = 0.05
    word_dropout: Fraction = 0
    arc_noise: Fraction = 0
    subject_boost: NonNegative = 0
    pool_words: Natural = 0
    pool_share: Share = 0.3
    renaming: Fraction = 0


ScheduleOrChanges = Schedule | Mapping[str, Any] | None
_DEFAULT_SCHEDULE = Schedule()


@dataclass(kw_only=True, eq=False, init=False)
class LearnedMethod(FewShotMethod):
    """A method that takes its weights from the space that it is used with.

    `Space.fit` and the commands fit those weights. A subclass needs a `kind` and a `network`. Its
    settings are stored beside the weights, so it either is a dataclass with the settings as its
    fields, or passes all of them to this constructor.

    Args:
        name: The name under which a space holds its fit. The default is its `kind`.
        fit: A `Schedule`, or a dictionary of changes to the class's default schedule.
    """

    learned = True

    name: str = ""
    fit: ScheduleOrChanges = _DEFAULT_SCHEDULE

    def __init__(
        self, *, name: str = "", fit: ScheduleOrChanges = _DEFAULT_SCHEDULE, **settings: Any
    ) -> None:
        self.name = name or self.kind
        self.key = f"fewshot.{self.name}"
        changes = asdict(fit) if isinstance(fit, Schedule) else fit or {}
        declared = (vars(base).get("fit") for base in type(self).__mro__)
        default = next(each for each in declared if isinstance(each, Schedule))
        schedule = {**asdict(default), **changes}
        self.schedule: Schedule = check_value(f"{self.key}.fit", schedule, Schedule)
        self.fit = self.schedule
        self.settings = check_arguments(self.key, type(self), settings)
        self.settings["fit"] = asdict(self.schedule)
        self._loaded: tuple[VectorSpace, Network] | None = None

    def __post_init__(self) -> None:
        """Give a subclass that is a dataclass the same checks and `settings` as any other."""
        LearnedMethod.__init__(self, **read_fields(self))

    @property
    def learns_from_parses(self) -> bool:
        """Whether its fit reads the corpus's parses. If so, a corpus without any is parsed."""
        return True

    @abstractmethod
    def network(self, space: VectorSpace) -> Network:
        """Make a new network for the space, with weights that are not yet fitted."""

    def precompute(
        self, space: VectorSpace, contexts: Contexts, reserved: np.ndarray | None
    ) -> Any:
        """Compute any tensors, with a row for each sentence, that cost too much for every batch.

        If there are any, the network encodes `TokensWithExtras`. During a fit, that is so only for
        the sentences of the pool. Rows marked in `reserved` must not be used.
        """
        return None

    def command(self, space: VectorSpace) -> str:
        """Give the command line that fits this method to the space, for messages."""
        return suggest_fit_command(self.name, space.folder, has_corpus=True)

    def get_fit(self, space: VectorSpace) -> Fit:
        """Give this method's fit from the space. Fail if it has none, or one for other vectors."""
        if self.name not in space.fits:
            raise make_not_fitted_error(self.name, space.folder, has_corpus=bool(space.corpus))
        fitted = space.fits[self.name]
        if fitted.space != space.fingerprint:
            raise FsldepError(
                f"This {self.name} was fitted to another space ({fitted.space}, not "
                f"{space.fingerprint}). Run `{self.command(space)} refit=true`."
            )
        return fitted

    @torch.inference_mode()
    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        network = self._load_network(space)
        extras = self.precompute(space, contexts, None) if len(contexts) else None
        codes = []
        for start in range(0, max(1, len(contexts)), self._chunk):
            tokens = network.read(contexts.part(start, start + self._chunk))
            tokens = attach_extras(tokens, extras, slice(start, start + self._chunk))
            codes.append(network.encode(move_to(self.device, tokens)).cpu().numpy())
        return np.concatenate(codes)

    @torch.inference_mode()
    def decode(self, sums: np.ndarray, words: Sequence[str] = ()) -> np.ndarray:
        assert self._loaded is not None, "encode comes first"
        space, network = self._loaded
        spellings = [space.vocabulary.normalise(word) for word in words] or [""] * len(sums)
        # Our own stand-in for a word says nothing, though in German it looks like a verb.
        spellings = ["" if word.lower() == MADE_UP_NOUN else word for word in spellings]
        vectors = np.empty((len(sums), network.dim), np.float32)
        for start in range(0, len(sums), self._chunk):
            part = slice(start, start + self._chunk)
            inputs = torch.from_numpy(sums[part, None]), network.forms(spellings[part])
            vectors[part] = network.decode(*move_to(self.device, inputs))[:, 0].cpu().numpy()
        return vectors

    @property
    def _chunk(self) -> int:
        return _CPU_CHUNK if self.device == "cpu" else _GPU_CHUNK

    def _load_network(self, space: VectorSpace) -> Network:
        """Give the network with the space's stored weights. That of the latest space is kept."""
        if self._loaded is None or self._loaded[0] is not space:
            fitted = self.get_fit(space)
            network = self.network(replace(space, labels=fitted.labels))
            try:
                network.load_state_dict({k: torch.from_numpy(w) for k, w in fitted.weights.items()})
            except RuntimeError as error:
                raise make_damaged_fit_error(self.name, space.folder, error) from None
            self._loaded = space, network.eval()
        return self._loaded[1].to(self.device)


def list_learned(methods: Sequence[FewShotMethod]) -> list[LearnedMethod]:
    return [method for method in methods if isinstance(method, LearnedMethod)]
