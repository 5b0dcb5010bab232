"""A word is like its *substitutes*: the words that a language model would put in its slot.

`SlotReader` finds them among a space's words, and the method `Substitutes` averages their vectors.
What the model has read is cached by the text alone, so that it serves any space.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout
from scipy.sparse import csr_array

from fsldep.core.files import read_arrays, write_arrays
from fsldep.core.locations import cache_folder, cache_key
from fsldep.core.progress import track_parts
from fsldep.core.sentence import intern
from fsldep.core.settings import Count, Name, NonNegative, Positive
from fsldep.core.vocabulary import UNKNOWN, is_punctuation, normalise
from fsldep.errors import FsldepError
from fsldep.fewshot.additive import compute_means_of_others
from fsldep.fewshot.base import FewShotMethod, with_settings
from fsldep.fewshot.language.model import (
    MAX_CANDIDATES,
    LanguageModel,
    MaskedText,
    Precision,
    Readings,
    load_language_model,
)
from fsldep.space import VectorSpace, unit
from fsldep.uses.contexts import Contexts, Text
from fsldep.uses.inflections import stem

log = logging.getLogger(__name__)

ENGLISH_MODEL = "distilbert/distilbert-base-uncased"
MULTILINGUAL_MODEL = "google-bert/bert-base-multilingual-cased"

_SHARED_LETTERS = 4  # two words that begin with so many of the same letters count as forms of one

_CHUNK = 2048  # sentences in one file of the cache
_WORTH_KEEPING = 200  # fewer sentences are read again, and not cached
_STORED_NAMES = ("states", "guesses", "log_probabilities")  # of the `Readings` in such a file


class SlotSubstitutes(NamedTuple):
    """The model's state at some slots, and their substitutes as rows of a space."""

    states: np.ndarray  # (sentences, hidden)
    rows: np.ndarray  # (sentences, count) the likeliest substitutes first, and then UNKNOWN
    log_probabilities: np.ndarray  # (sentences, count)


@with_settings
class LanguageModelMethod(FewShotMethod):
    """What the methods that read with a language model share.

    Args:
        model: A masked language model's name on the Hugging Face Hub, or its folder. `auto` is
            DistilBERT for an English space, and multilingual BERT for any other.
        precision: The type of number that it computes in. `auto` takes the fastest that stays
            close to float32, and int8 is for the CPU.
        reach: The model reads this many tokens on each side of the slot.
    """

    language_model = True
    _reader = None

    model: Name = "auto"
    precision: Precision = "auto"
    reach: Count = 25

    def __post_init__(self) -> None:
        self._check_fields()

    def choose_language(self, language: str) -> None:
        """Put the model's real name into `settings`, so that a fit stores it."""
        if self.model == "auto":
            self.settings["model"] = ENGLISH_MODEL if language == "en" else MULTILINGUAL_MODEL

    def choose_settings(self, space: VectorSpace) -> dict[str, Any]:
        self.choose_language(space.language)
        return {"model": self.settings["model"]}

    def find_reader(self, space: VectorSpace) -> "SlotReader":
        """Give the reader for a space's language. The latest one is kept."""
        name = str(self.choose_settings(space)["model"])
        if self._reader is None or self._reader.name != name:
            self._reader = SlotReader(name, self.precision, self.reach)
        return self._reader

    def prepare(self) -> None:
        if (name := str(self.settings["model"])) != "auto":
            load_language_model(name, self.precision, self.device).check()


@with_settings
class Substitutes(LanguageModelMethod):
    """Averages the unit vectors of the words that a language model would put in the slot.

    A word with probability p and frequency rank r weighs (p r^rarity)^(1 / temperature).

    Args:
        rarity: How much rare words are favoured.
        temperature: Above 1, the unlikelier words count for more.
        centring: This share of the mean of all the model's words is taken away.
    """

    name = "substitutes"

    rarity: NonNegative = 0.7
    temperature: Positive = 1.5
    centring: NonNegative = 0.5

    def encode(self, space: VectorSpace, contexts: Contexts) -> np.ndarray:
        if not len(contexts):
            return np.zeros((0, space.vectors.shape[1]), np.float32)
        reader = self.find_reader(space)
        _, rows, log_probabilities = reader.read(space, contexts, self.device, MAX_CANDIDATES)
        ranks = 1 + space.vocabulary.list_commonest_rows().argsort()
        log_ranks = np.log(ranks, dtype=np.float32)[rows]
        logits = (log_probabilities + self.rarity * log_ranks) / self.temperature
        logits = np.where(rows == UNKNOWN, -1e30, logits)
        weights = np.exp(logits - logits.max(1, keepdims=True)) * (rows != UNKNOWN)

        # Only the rows that are used are read, so that a target's own vector never is.
        sentences, places = np.nonzero(weights)
        used, columns = np.unique(rows[sentences, places], return_inverse=True)
        shares = weights[sentences, places] / weights.sum(1)[sentences]
        mixture = csr_array((shares, (sentences, columns)), shape=(len(rows), len(used)))
        means = mixture @ unit(space.vectors[used])
        shifted = means - self.centring * self._compute_centres(space, contexts.targets)
        return (unit(shifted) * weights.any(1, keepdims=True)).astype(np.float32)

    def _compute_centres(self, space: VectorSpace, targets: np.ndarray) -> np.ndarray:
        """For each target, average the unit vectors of all the model's other words."""
        candidates = self.find_reader(space).find_candidates(space, self.device)
        rows = np.setdiff1d(candidates.rows[candidates.is_spaced], UNKNOWN)
        places = rows.searchsorted(targets).clip(max=len(rows) - 1)
        own = np.where(rows[places] == targets, places, UNKNOWN)
        return compute_means_of_others(unit(space.vectors[rows]), own)


class SlotReader:
    """Finds substitutes with one language model, from `reach` tokens on each side of a slot."""

    def __init__(self, name: str, precision: Precision, reach: int) -> None:
        self.name, self.precision, self.reach = name, precision, reach
        self._latest: tuple[VectorSpace, Candidates] | None = None

    def load_model(self, device: str) -> LanguageModel:
        return load_language_model(self.name, self.precision, device)

    def find_candidates(self, space: VectorSpace, device: str) -> "Candidates":
        """Match the model's tokens with the space's words. The latest space's match is kept."""
        if self._latest is None or self._latest[0] is not space:
            model = self.load_model(device)
            self._latest = space, Candidates(model.words, model.unspaced_words, space)
        if (self._latest[1].rows == UNKNOWN).all():
            raise FsldepError(
                f"The language model {self.name} knows none of the space's words. Choose a model "
                f"for its language, such as {MULTILINGUAL_MODEL}."
            )
        return self._latest[1]

    def read(
        self,
        space: VectorSpace,
        contexts: Contexts,
        device: str,
        count: int,
        reserved: np.ndarray | None = None,
    ) -> SlotSubstitutes:
        """Find up to `count` substitutes in each of one or more sentences.

        Rows that are marked in `reserved` are left out.
        """
        candidates = self.find_candidates(space, device)
        model = self.load_model(device)
        states, tokens, log_probabilities = read_slots(model, contexts, self.reach)
        rows = candidates.find_rows(tokens, contexts)
        rows = rows if reserved is None else np.where(reserved[rows], UNKNOWN, rows)
        best = np.argsort(rows == UNKNOWN, axis=1, kind="stable")[:, :count]
        return SlotSubstitutes(
            states, *(np.take_along_axis(each, best, 1) for each in (rows, log_probabilities))
        )


def _make_inflection_keys(word: str, language: str) -> tuple[str, str]:
    """Give a word's first letters and its lemma. Words that share either are forms of one."""
    return normalise(word, lowercase=True)[:_SHARED_LETTERS], stem(word, language)


def _may_lack_space(text: Text) -> bool:
    """Whether the first slot begins the text or follows punctuation, such as a quotation mark.

    A token without a leading space is then a word. Elsewhere it would end the word before it.
    """
    if not text.slots:
        return False
    return text.slots[0] == 0 or is_punctuation(text.tokens[text.slots[0] - 1])


class Candidates:
    """The tokens that may be substitutes: whole words that the space has, less its stop words.

    Args:
        spaced_words: For each of the model's tokens, the word that it is after a space, or "".
        unspaced_words: The word that it is only without a space, or "".
        space: It gives the words their rows.
    """

    def __init__(
        self, spaced_words: Sequence[str], unspaced_words: Sequence[str], space: VectorSpace
    ) -> None:
        words = [a or b for a, b in zip(spaced_words, unspaced_words, strict=True)]
        self.is_spaced = np.array([bool(word) for word in spaced_words])  # by token
        self.language = space.language
        self.words = space.words
        vocabulary = space.vocabulary
        rows = vocabulary.ids(words)
        self.rows = np.where(vocabulary.is_stop_word[rows], UNKNOWN, rows)  # by token
        self.rows[[not word for word in words]] = UNKNOWN
        self._ids: dict[str, int] = {}
        usable = np.flatnonzero(self.rows != UNKNOWN).tolist()
        # A row's own word may not be the token's, where the token is an alias.
        token_keys = self._number_keys([words[token] for token in usable])
        row_keys = self._number_keys([space.words[row] for row in self.rows[usable]])
        self.keys = np.full((len(words), 4), -1, np.int32)  # two for each of those words
        self.keys[usable] = np.hstack([token_keys, row_keys])

    def _number_keys(self, words: Sequence[str]) -> np.ndarray:
        """Give a number for each of some words' two inflection keys, as (words, 2)."""
        keys = (key for word in words for key in _make_inflection_keys(word, self.language))
        return intern(keys, self._ids).reshape(-1, 2)

    def find_rows(self, tokens: np.ndarray, contexts: Contexts) -> np.ndarray:
        """Give the row of each token that the model predicted, as (sentences, candidates).

        It is UNKNOWN for the target, its aliases and its inflections, for a word's ending, and
        throughout a sentence that has no slot.
        """
        names = contexts.names or [self.words[t] if t != UNKNOWN else "" for t in contexts.targets]
        distinct, name_of = np.unique(np.array(names, object), return_inverse=True)
        own = self._number_keys(distinct.tolist())[name_of]
        rows = self.rows[tokens]
        barred = rows == contexts.targets[:, None]
        may_lack_space = np.array([_may_lack_space(text) for text in contexts.texts()])
        barred |= ~(self.is_spaced[tokens] | may_lack_space[:, None])
        for column, keys in enumerate(self.keys.T):
            barred |= keys[tokens] == own[:, column % 2, None]
        slots = np.bincount(contexts.sentence, contexts.tree_distance == 0, len(contexts))
        return np.where(barred | (slots == 0)[:, None], UNKNOWN, rows)


def _mask_text(text: Text, reach: int) -> MaskedText:
    """Cut out `reach` tokens on each side of the first slot, or else of the sentence's start."""
    tokens, slots = text.tokens, set(text.slots)
    first = text.slots[0] if slots else -1

    def cut_side(start: int, stop: int) -> tuple[str, ...]:
        runs = [""]
        for place in range(max(0, start), min(stop, len(tokens))):
            if place in slots:
                runs.append("")
            else:
                runs[-1] += f" {tokens[place]}" if place else tokens[place]
        return tuple(runs)

    return cut_side(first - reach, first), cut_side(first + 1, first + 1 + reach)


def read_slots(model: LanguageModel, contexts: Contexts, reach: int) -> Readings:
    """Run the model on one or more sentences, unless the cache has what it made of them."""
    texts = [_mask_text(text, reach) for text in contexts.texts()]
    chunks = [texts[at : at + _CHUNK] for at in range(0, len(texts), _CHUNK)]
    unread = [chunk for chunk in chunks if not _locate_chunk(model, chunk).exists()]
    began, count = time.perf_counter(), 0
    # Jobs that need the same chunks, as in a sweep, share the work: none waits at first.
    for chunk in track_parts(unread, "Reading with the language model", len(unread)):
        with suppress(Timeout):
            count += _cache_chunk(model, chunk, timeout=0)
    if count >= _CHUNK:
        speed = count / (time.perf_counter() - began)
        log.info(f"{model.name} read {count:,} sentences, {speed:,.0f} a second")
    parts = [_read_chunk(model, chunk) for chunk in chunks]
    return Readings(*map(np.concatenate, zip(*parts, strict=True)))


def _locate_chunk(model: LanguageModel, texts: Sequence[MaskedText]) -> Path:
    return cache_folder() / "readings" / f"{cache_key([model.identity, texts])}.safetensors"


def _cache_chunk(model: LanguageModel, texts: Sequence[MaskedText], timeout: float = -1) -> int:
    """Put some texts' readings into the cache, and count those on which the model had to run.

    If another job is reading them, this waits for it, or raises Timeout after `timeout` seconds.
    """
    if len(texts) < _WORTH_KEEPING or (path := _locate_chunk(model, texts)).exists():
        return 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock"), timeout):
        if path.exists():
            return 0
        write_arrays(path, dict(zip(_STORED_NAMES, model.read(texts), strict=True)))
        return len(texts)


def _read_chunk(model: LanguageModel, texts: Sequence[MaskedText]) -> Readings:
    """Read some texts through the cache, unless they are too few to keep."""
    if len(texts) < _WORTH_KEEPING:
        return model.read(texts)
    _cache_chunk(model, texts)
    path = _locate_chunk(model, texts)
    try:
        arrays, _ = read_arrays(path)
        return Readings(*(arrays[name] for name in _STORED_NAMES))
    except (ValueError, KeyError) as error:
        raise FsldepError(f"The cached readings in {path} are damaged. Delete the file.") from error
