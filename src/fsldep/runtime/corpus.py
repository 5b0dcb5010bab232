"""The corpus that the config's `data` group describes."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import torch

from fsldep.core.vocabulary import WORD_RULES, Vocabulary, WordRules
from fsldep.corpus.download import UnavailableError
from fsldep.corpus.prepare import add_parses, prepare
from fsldep.corpus.readers import Reader
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.sources import (
    PARSED_FORMATS,
    HubDataset,
    Source,
    find_builtin_corpus,
    list_sources,
)
from fsldep.corpus.store import Store, is_store, read_parser_and_language
from fsldep.corpus.training import TrainingCorpus
from fsldep.corpus.workers import Workers
from fsldep.errors import FsldepError
from fsldep.parsing.interface import Parser, find_parser, keep_usable_gpus
from fsldep.parsing.languages import to_spacy_code, to_wikipedia_code
from fsldep.parsing.locations import FAST, SPACY_ENGLISH
from fsldep.runtime.config import require_path
from fsldep.runtime.devices import cuda_fault
from fsldep.uses.files import read_words
from fsldep.uses.parsing import parse_tokens_once

log = logging.getLogger(__name__)


class CorpusPlan:
    """Where a corpus is, and how it is read. Nothing is read until it is asked for.

    `devices` are the run's own, on whose GPUs it parses unless data.gpus says otherwise. Without
    a run, that is the machine's first GPU.
    """

    def __init__(self, data: DataSettings, devices: Sequence[torch.device] | None = None) -> None:
        self.data, self.devices = data, devices
        self.reader = Reader(data.encoding, data.min_words, data.column, data.replace, data.sheet)

    @cached_property
    def parser_and_language(self) -> tuple[Parser, str]:
        """The config's parser and language, or a prepared store's own if data.path is one."""
        name = self.data.parser
        if self._named_store:
            own, language = read_parser_and_language(self._named_store)
            # If the store's parser was a folder that is gone, data.parser says where it went.
            is_gone = Path(own).is_absolute() and not Path(own).exists()
            return find_parser(name if is_gone and name and Path(name).is_dir() else own), language
        parser = find_parser(name or self._choose_default_parser())
        return parser, (self.data.language or parser.language()).lower()

    @cached_property
    def _named_store(self) -> Path | None:
        """The folder in data.path, if that is a prepared store."""
        path = Path(self.data.path or "").expanduser()
        return path if self.data.path and is_store(path) else None

    def _choose_default_parser(self) -> str:
        """Take the fast parser, unless the corpus has files with parses, where it saves little."""
        has_parses = any(source.format in PARSED_FORMATS for source in self._listed)
        return SPACY_ENGLISH if has_parses else FAST

    @cached_property
    def _listed(self) -> list[Source]:
        """The corpus's files, if the choice of a parser depends on them."""
        data = self.data
        if data.parser is None and (data.path or data.dataset) and not self._named_store:
            with suppress(FsldepError, OSError):  # which `store` reports; other ranks need no files
                return list_sources(self.source(), data.format, self.reader)
        return []

    @cached_property
    def workers(self) -> Workers:
        """Where the corpus is parsed."""
        data = self.data
        if data.gpus is not None or data.scheduler:  # a scheduler's workers may have no GPU
            return Workers(data.workers, range(data.gpus or 0), data.scheduler)
        if self.devices is None:
            gpus = [0] if torch.cuda.is_available() and not cuda_fault([0]) else []
        else:
            gpus = [device.index or 0 for device in self.devices if device.type == "cuda"]
        return Workers(data.workers, keep_usable_gpus(self.parser_and_language[0], gpus))

    @cached_property
    def excluded(self) -> list[str]:
        """The words that data.exclude_words stands for."""
        words = self.data.exclude_words
        if not isinstance(words, str):
            return words or []
        if words.lower() == "crw" and not Path(words).is_file():
            from fsldep.evaluation.benchmarks.crw import list_rare_words

            try:
                return list_rare_words() if self.parser_and_language[1] == "en" else []
            except UnavailableError as error:
                log.warning("CRW's words stay in the vocabulary. %s", error)
                return []
        if not (path := Path(words).expanduser()).is_file():
            raise FsldepError(
                f"data.exclude_words is {words!r}, which is not a file. Give a file of words, a "
                "list such as [wug,dax], or crw."
            )
        return read_words(path, self.data.encoding)

    def source(self) -> Path | HubDataset:
        """Find the corpus: data.path, or else a data set on the Hub, or else a built-in one."""
        data = self.data
        if data.dataset and data.path is None:
            # The default parser is English, and is chosen only once the files are known.
            code = self.parser_and_language[1] if data.parser else (data.language or "en").lower()
            code = to_wikipedia_code(code) if "wikipedia" in data.dataset.lower() else code
            subset = data.subset and data.subset.replace("{language}", code)
            return HubDataset(data.dataset, subset, data.split, data.revision)
        if data.builtin and data.path is None:
            return find_builtin_corpus(data.builtin)
        return require_path(data.path, "data.path", "FILE_OR_FOLDER")

    def store(
        self,
        approve: Callable[[str], None] = lambda fingerprint: None,
        *,
        prefer: str = "",
        parse: bool = True,
    ) -> Store:
        """Find the prepared corpus in the cache, or prepare it now.

        `approve` gets the store's fingerprint before any parsing, and may raise to refuse it.
        `prefer` is the fingerprint of a cached store to take even if older text rules read it.
        `parse` says whether parses will be read, unless data.parse does. Call `add_parses` before
        reading them, since a store that was named, preferred or resumed may lack them.
        """
        parser, language = self.parser_and_language
        data = self.data
        is_unasked = data.parser is None and parser.name == FAST and not self._named_store
        if is_unasked and to_spacy_code(language) not in ("en", "xx"):
            raise FsldepError(
                f"data.language is {language}, but the default parser is for English. Set "
                "data.parser to a spaCy model for it, or to a parser from `fsldep train-parser`."
            )
        return prepare(
            self.source(),
            self.reader,
            parser=parser.name,
            language=language,
            approve=approve,
            prefer=prefer,
            format=data.format,
            listed=self._listed,
            workers=self.workers,
            max_tokens=data.max_tokens,
            parse=parse if data.parse is None else data.parse,
        )

    def prepare_alone(self) -> Store:
        """Prepare the corpus for any later run, which is with parses unless data.parse is false."""
        store = self.store()
        return store if self.data.parse is False else self.add_parses(store)

    def add_parses(self, store: Store) -> Store:
        """Return a store with parses, which are made now if it has none."""
        return add_parses(store, self.parser_and_language[0].name, self.workers)

    def for_training(
        self, store: Store, given: Vocabulary | None = None, rules: WordRules = WORD_RULES
    ) -> TrainingCorpus:
        """Choose a store's vocabulary and held-out words.

        Args:
            store: The prepared corpus.
            given: The vocabulary of frozen vectors, to use in place of the corpus's own.
            rules: A resumed run keeps those that it began with.
        """
        if excluded := self.excluded:
            if not rules.can_exclude:
                log.warning("data.exclude_words is not used, as this run began without it.")
            elif given:
                log.warning("data.exclude_words are not trained on, but keep their frozen vectors.")
            else:
                log.info(f"data.exclude_words keeps {len(excluded):,} words out of the vocabulary")
        corpus = TrainingCorpus(
            store,
            given=given,
            rules=rules,
            excluded=excluded if rules.can_exclude else (),
            min_count=self.data.min_count,
            lowercase=self.data.lowercase,
            heldout_words=self.data.heldout_words,
            parse=partial(parse_tokens_once, "heldout", self.parser_and_language[0]),
        )
        log.info(
            f"{store.token_count:,} tokens, {store.sentence_count:,} sentences, "
            f"{len(corpus.vocabulary):,} words in the vocabulary"
        )
        return corpus
