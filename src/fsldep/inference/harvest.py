"""Sample words' sentences from a corpus for `Space.harvest`, so that only those need parsing."""

import json
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import IO

import numpy as np

from fsldep.core.progress import show_progress
from fsldep.core.sentence import Sentence
from fsldep.core.vocabulary import UNKNOWN
from fsldep.fewshot import FewShotMethod
from fsldep.inference.calibration import mark_fair_words
from fsldep.inference.passages import (
    KnownWordFinder,
    ListedWordFinder,
    Passage,
    UnknownWordFinder,
    cut_passages,
    find_phrases,
)
from fsldep.parsing.interface import find_parser
from fsldep.space import VectorSpace
from fsldep.uses.requests import Request

# The known words from which a harvest learns. A language model reads sentences far more slowly.
_KNOWN, _KNOWN_FOR_A_MODEL = 600, 150
_MIN_DEMAND = 0.1  # so that known words of any frequency can make up the number


def collect_sentences(
    space: VectorSpace,
    method: FewShotMethod,
    corpus: Iterable[str | Sentence],
    words: Iterable[str] | None,
    *,
    min_count: int,
    max_sentences: int,
    phrases: bool,
    inflections: bool,
) -> tuple[list[Request], list[Request]]:
    """Sample the sentences of the words to infer, and of some known words to learn from.

    The known words occur about as often as the others. `Space.harvest` explains the arguments.

    Sentences wait in temporary files, so memory grows only with the number of distinct words, or
    with `phrases` that of distinct runs of words.
    """
    vocabulary, parser = space.vocabulary, find_parser(space.parser)
    wanted = [] if words is None else list(dict.fromkeys(map(vocabulary.normalise, words)))
    cut = (passage for content in corpus for passage in cut_passages(content, parser))
    passages: Iterable[Passage] = show_progress(cut, "Reading", unit=" sentences")
    with (
        tempfile.TemporaryFile() as passage_file,
        tempfile.TemporaryFile() as sample_file,
        tempfile.TemporaryFile() as known_file,
    ):
        if phrases:  # which takes a pass of its own
            runs = find_phrases(_copy_to_file(passages, passage_file), vocabulary, min_count)
            rows = vocabulary.ids(runs)
            wanted += [run for run, row in zip(runs, rows, strict=True) if row == UNKNOWN]
            passages = _read_from_file(passage_file)

        finders: list[Callable[[Passage], Iterator[str]]] = []
        if wanted:
            finders.append(ListedWordFinder(wanted, space.language if inflections else None))
        if words is None:
            finders.append(UnknownWordFinder(vocabulary))
        find_known = KnownWordFinder(vocabulary, mark_fair_words(space, method))
        sample = _Reservoirs(sample_file, max_sentences)
        known_sample = _Reservoirs(known_file, max_sentences)
        # A listed word that is missing gets a passage with another form of it, for a hint.
        may_hint = words is not None and not inflections
        find_form = ListedWordFinder(wanted, space.language) if may_hint else None
        other_forms: dict[str, str | Sentence] = {}
        for passage in passages:
            if find_form:
                other_forms.update(dict.fromkeys(find_form(passage), passage.source))
            sample.add(passage, [word for find in finders for word in find(passage)])
            known_sample.add(passage, [*find_known(passage)])

        if words is None:
            wanted = sample.list_frequent(min_count)
        wanted_rows = set(vocabulary.ids(wanted).tolist())
        known = known_sample.list_frequent(min_count)
        rows = vocabulary.ids(known)
        known = [word for word, row in zip(known, rows, strict=True) if row not in wanted_rows]
        most = _KNOWN_FOR_A_MODEL if method.language_model else _KNOWN
        chosen = _match_counts(known_sample.count(known), sample.count(wanted), most)
        requests = [sample.make_request(word) for word in dict.fromkeys(wanted)]
        for request in requests:
            if not request.inputs and request.word in other_forms:
                request.inputs.append(other_forms[request.word])
        return requests, [known_sample.make_request(known[at]) for at in chosen]


def _match_counts(counts: np.ndarray, wanted: np.ndarray, most: int) -> np.ndarray:
    """Draw the indices of up to `most` counts, so that they are spread as the `wanted` ones are.

    A word that a corpus uses often is easier to place, even from the same number of sentences.
    """
    if len(counts) <= most:
        return np.arange(len(counts))
    octaves, wanted_octaves = (np.log2(each.clip(1)).astype(int) for each in (counts, wanted))
    supply = np.bincount(octaves)
    demand = np.bincount(wanted_octaves, minlength=len(supply))[: len(supply)]
    weights = (demand[octaves] + _MIN_DEMAND) / supply[octaves]
    return np.random.default_rng(0).choice(len(counts), most, False, weights / weights.sum())


class _Reservoirs:
    """Keeps a random sample of each word's sentences in a file. Its letter cases count as one."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file = file
        self.size = size
        self.draw = random.Random(0).randrange
        # These three are by the word in lower case.
        self.spellings: dict[str, Counter[str]] = defaultdict(Counter)
        self.seen = Counter[str]()  # the number of sentences
        self.places: dict[str, list[int]] = defaultdict(list)  # the sampled ones, in the file
        self._read = cache(self._load)  # so that words share a long sentence

    def add(self, passage: Passage, words: list[str]) -> None:
        """Count the words that were found in a passage, and offer the passage to their samples."""
        for word in words:
            self.spellings[word.lower()][word] += 1
        place = None
        for key in dict.fromkeys(word.lower() for word in words):
            self.seen[key] += 1
            seen = self.seen[key]
            slot = seen - 1 if seen <= self.size else self.draw(seen)
            if slot < self.size:
                if place is None:
                    place = self.file.tell()
                    self.file.write(json.dumps(passage.source).encode() + b"\n")
                self.places[key][slot : slot + 1] = [place]

    def list_frequent(self, min_count: int) -> list[str]:
        """List the words that occur so often, the commonest first, each in its usual spelling."""
        counted = sorted(self.spellings.values(), key=lambda each: -each.total())
        return [_choose_spelling(each) for each in counted if each.total() >= min_count]

    def count(self, words: Sequence[str]) -> np.ndarray:
        """Count the sentences in which each word was met."""
        return np.array([self.seen[word.lower()] for word in words], np.int64)

    def make_request(self, word: str) -> Request:
        sentences = [self._read(place) for place in sorted(self.places[word.lower()])]
        return Request(word, sentences, max_sentences=self.size)

    def _load(self, place: int) -> str | Sentence:
        self.file.seek(place)
        return _decode_source(json.loads(self.file.readline()))


def _choose_spelling(spellings: Counter[str]) -> str:
    """Choose the lower-case spelling if there is one, since a capital may only begin a sentence."""
    return max(spellings, key=lambda word: (word == word.lower(), spellings[word]))


def _copy_to_file(passages: Iterable[Passage], file: IO[bytes]) -> Iterator[Passage]:
    """Pass some passages on, and keep a copy of each for `_read_from_file`."""
    for passage in passages:
        source, tokens, own, starts = passage
        file.write(json.dumps([source, tokens, own.start, own.stop, starts]).encode() + b"\n")
        yield passage


def _read_from_file(file: IO[bytes]) -> Iterator[Passage]:
    file.seek(0)
    for source, tokens, start, stop, starts in map(json.loads, file):
        yield Passage(_decode_source(source), tokens, range(start, stop), starts)


def _decode_source(stored: str | list) -> str | Sentence:
    return stored if isinstance(stored, str) else Sentence(*stored)
