"""Collect the sentences of a corpus that hold some words, without parsing it."""

import json
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import IO, Any, NamedTuple

import numpy as np
from tqdm import tqdm

from fsldep.core.sentence import Sentence
from fsldep.core.vocabulary import UNKNOWN, Vocabulary
from fsldep.inference.finders import Known, Listed, Unknown
from fsldep.inference.passages import Passage, passages
from fsldep.inference.phrases import find_phrases
from fsldep.parsing.interface import Parser
from fsldep.uses.requests import Request


class Harvest(NamedTuple):
    requests: list[Request]
    known: list[Request]  # words that the space has, on which the confidence can be calibrated


def collect(
    corpus: Iterable[str | Sentence],
    parser: Parser,
    vocabulary: Vocabulary,
    words: Sequence[str] | None,
    *,
    min_count: int,
    max_sentences: int,
    phrases: bool = False,
    language: str | None = None,
    is_fair: np.ndarray,
    known_count: int,
) -> Harvest:
    """The listed words, or else the unknown ones, each with a fair sample of its sentences. With
    a `language`, inflections of listed words and of phrases count too.

    It also gives up to `known_count` other words that occur about as often, from the rows of the
    vocabulary that `is_fair` marks.

    Sentences wait in temporary files, so memory grows only with the number of distinct words, or
    with `phrases` that of distinct runs of words.
    """
    cut = (passage for content in corpus for passage in passages(content, parser))
    found: Iterable[Passage] = tqdm(cut, "Reading", unit=" sentences", disable=None)
    finders: list[Callable[[Passage], Iterator[str]]] = []
    listed = list(words or ())
    with (
        tempfile.TemporaryFile() as kept,
        tempfile.TemporaryFile() as spool,
        tempfile.TemporaryFile() as known_spool,
    ):
        if phrases:
            runs = find_phrases(_written(found, kept), vocabulary, min_count)
            rows = vocabulary.ids(runs)
            listed += [run for run, row in zip(runs, rows, strict=True) if row == UNKNOWN]
            found = _read_back(kept)
        finders += [Listed(listed, language)] if listed else []
        finders += [Unknown(vocabulary)] if words is None else []
        sample, known = _Sample(spool, max_sentences), _Sample(known_spool, max_sentences)
        find_known = Known(vocabulary, is_fair)
        for passage in found:
            sample.add(passage, [word for find in finders for word in find(passage)])
            known.add(passage, [*find_known(passage)])
        if words is None:
            listed = sample.common(min_count)
        taken = set(vocabulary.ids(listed).tolist())
        others = known.common(min_count)
        others = [
            w for w, row in zip(others, vocabulary.ids(others), strict=True) if row not in taken
        ]
        chosen = _match_counts(known.count(others), sample.count(listed), known_count)
        others = [others[at] for at in chosen]
        return Harvest([*map(sample.request, dict.fromkeys(listed))], [*map(known.request, others)])


def _match_counts(counts: np.ndarray, wanted: np.ndarray, most: int) -> np.ndarray:
    """The indices of up to `most` random counts, which are spread as the `wanted` ones are. A word
    that a corpus uses often is easier to place, even from the same number of sentences."""
    if len(counts) <= most:
        return np.arange(len(counts))
    octaves, wanted_octaves = (np.log2(each.clip(1)).astype(int) for each in (counts, wanted))
    supply = np.bincount(octaves)
    demand = np.bincount(wanted_octaves, minlength=len(supply))[: len(supply)]
    weights = (demand[octaves] + 0.1) / supply[octaves]
    return np.random.default_rng(0).choice(len(counts), most, False, weights / weights.sum())


class _Sample:
    """A reservoir of sentences for each word, whose letter cases count as one."""

    def __init__(self, spool: IO[bytes], size: int) -> None:
        self.spool, self.size, self.draw = spool, size, random.Random(0).randrange
        self.spellings: dict[str, Counter[str]] = defaultdict(Counter)
        self.seen, self.places = Counter[str](), defaultdict[str, list[int]](list)
        self._read = cache(self._load)  # so that words share a long sentence

    def add(self, passage: Passage, words: list[str]) -> None:
        for word in words:
            self.spellings[word.lower()][word] += 1
        place = None
        for key in dict.fromkeys(word.lower() for word in words):
            seen = self.seen[key] = self.seen[key] + 1
            if (slot := seen - 1 if seen <= self.size else self.draw(seen)) < self.size:
                if place is None:
                    place = self.spool.tell()
                    self.spool.write(json.dumps(passage.source).encode() + b"\n")
                self.places[key][slot : slot + 1] = [place]

    def common(self, min_count: int) -> list[str]:
        """The words that occur so often, the commonest first, each in its usual spelling."""
        counted = sorted(self.spellings.values(), key=lambda each: -each.total())
        return [_usual(each) for each in counted if each.total() >= min_count]

    def count(self, words: Sequence[str]) -> np.ndarray:
        """The number of sentences in which each was met."""
        return np.array([self.seen[word.lower()] for word in words], np.int64)

    def request(self, word: str) -> Request:
        return Request(word, [*map(self._read, sorted(self.places[word.lower()]))], "", self.size)

    def _load(self, place: int) -> str | Sentence:
        self.spool.seek(place)
        return _source(json.loads(self.spool.readline()))


def _usual(spellings: Counter[str]) -> str:
    """The lower-case one, if there is one, since a capital may only begin a sentence."""
    return max(spellings, key=lambda word: (word == word.lower(), spellings[word]))


def _written(found: Iterable[Passage], file: IO[bytes]) -> Iterator[Passage]:
    for passage in found:
        source, tokens, own, starts = passage
        file.write(json.dumps([source, tokens, own.start, own.stop, starts]).encode() + b"\n")
        yield passage


def _read_back(file: IO[bytes]) -> Iterator[Passage]:
    file.seek(0)
    for source, tokens, start, stop, starts in map(json.loads, file):
        yield Passage(_source(source), tokens, range(start, stop), starts)


def _source(stored: Any) -> str | Sentence:
    return stored if isinstance(stored, str) else Sentence(*stored)
