"""A few-shot method whose work is done by a fitted network."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from pydantic import ConfigDict

from fsldep.core.settings import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Positive,
    Share,
    check_arguments,
    check_value,
    list_defaults,
    read_fields,
)
from fsldep.errors import FsldepError
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.fewshot.learned.network import Network, annotated, moved_to
from fsldep.space import Fit, VectorSpace
from fsldep.space.fits import damaged, fit_command, not_fitted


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
        schedule = {**list_defaults(type(self))["fit"], **changes}
        self.schedule: Schedule = check_value(f"{self.key}.fit", schedule, Schedule)
        self.fit = self.schedule
        self.settings = check_arguments(self.key, type(self), settings)
        self.settings["fit"] = asdict(self.schedule)
        self._loaded: tuple[VectorSpace, Network] | None = None

    def __post_init__(self) -> None:
        LearnedMethod.__init__(self, **read_fields(self))

    @abstractmethod
    def network(self, space: VectorSpace) -> Network:
        """A new one, not yet fitted."""

    def notes(self, space: VectorSpace, contexts: Contexts, reserved: np.ndarray | None) -> Any:
        """Tensors with a row for each sentence, which are too costly to make for every batch. If
        there are any, the network encodes `Annotated` tokens, except outside a fit's pool.
        Rows marked in `reserved` must not be used."""
        return None

    def command(self, space: VectorSpace) -> str:
        """The command that fits it."""
        return fit_command(self.name, space.folder, has_corpus=True)

    def get_fit(self, space: VectorSpace) -> Fit:
        if self.name not in space.fits:
            raise not_fitted(self.name, space.folder, has_corpus=bool(space.corpus))
        fitted = space.fits[self.name]
        if fitted.space != space.fingerprint:
            raise FsldepError(
                f"This {self.name} was fitted to another space ({fitted.space}, not "
                f"{space.fingerprint}). Run `{self.command(space)} refit=true`."
            )
        return fitted

    @torch.inference_mode()
    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        network = self._network(space)
        codes, notes = [], self.notes(space, contexts, None) if len(contexts) else None
        for start in range(0, max(1, len(contexts)), self._chunk):
            tokens = network.read(contexts.part(start, start + self._chunk))
            tokens = annotated(tokens, notes, slice(start, start + self._chunk))
            codes.append(network.encode(moved_to(self.device, tokens)).cpu().numpy())
        return np.concatenate(codes)

    @torch.inference_mode()
    def decode(self, sums: np.ndarray, words: Sequence[str] = ()) -> np.ndarray:
        assert self._loaded is not None, "encode comes first"
        space, network = self._loaded
        spellings = [space.vocabulary.normalise(word) for word in words] or [""] * len(sums)
        vectors = np.empty((len(sums), network.dim), np.float32)
        for start in range(0, len(sums), self._chunk):
            part = slice(start, start + self._chunk)
            inputs = torch.from_numpy(sums[part, None]), network.forms(spellings[part])
            vectors[part] = network.decode(*moved_to(self.device, inputs))[:, 0].cpu().numpy()
        return vectors

    @property
    def _chunk(self) -> int:
        """Sentences or episodes at once. A CPU's work should stay in its cache."""
        return 256 if self.device == "cpu" else 4096

    def _network(self, space: VectorSpace) -> Network:
        if self._loaded is None or self._loaded[0] is not space:
            fitted = self.get_fit(space)
            network = self.network(replace(space, labels=fitted.labels))
            try:
                network.load_state_dict({k: torch.from_numpy(w) for k, w in fitted.weights.items()})
            except RuntimeError as error:
                raise damaged(self.name, space.folder, error) from None
            self._loaded = space, network.eval()
        return self._loaded[1].to(self.device)
