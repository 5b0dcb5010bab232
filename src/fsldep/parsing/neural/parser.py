"""A saved parser behind fsldep's parser interface. It loads its weights on first use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fsldep.core.cuda import advise_install
from fsldep.core.sentence import Sentence, Sentences, intern
from fsldep.errors import FsldepError
from fsldep.parsing.languages import make_quick_pipeline
from fsldep.parsing.locations import FAST, FAST_FOLDER, open_parser_manifest
from fsldep.parsing.neural.treebank import ROOT, Tag, Treebank, find_tag_ids
from fsldep.parsing.splitter import Splitter

if TYPE_CHECKING:
    from fsldep.parsing.neural.model import ParserModel


@dataclass(frozen=True)
class TransitionParser:
    """A parser that fsldep trained. `Parser` explains the methods that all parsers have."""

    name: str  # its folder, or FAST
    gpu: bool = False

    @property
    def folder(self) -> Path:
        return FAST_FOLDER if self.name == FAST else Path(self.name)

    def identity(self) -> str:
        return f"fsldep-{self._read_manifest('fingerprint')}"

    def language(self) -> str:
        return self._read_manifest("language")

    def labels(self) -> list[str]:
        return [*self._read_manifest("labels"), ROOT]

    def can_use_gpu(self) -> bool:
        return True

    def tokenise(self, text: str) -> list[tuple[int, str]]:
        return _make_splitter(self.language()).tokenise(text)

    def split_text(self, texts: Iterable[str]) -> Sentences:
        return _make_splitter(self.language()).split(texts).to_sentences()

    def parse_each(self, texts: Iterable[str]) -> list[list[Sentence]]:
        model = _load(self, self.identity())
        tokens = _make_splitter(model.language).split(texts)
        parses = iter(model.analyse(tokens.words, tokens.names, tokens.starts).sentences)
        return [[*islice(parses, count)] for count in tokens.sentence_counts]

    def parse_text(self, texts: Iterable[str]) -> Sentences:
        return self.analyse_text(texts).sentences

    def parse_tokens(self, sentences: Sequence[Sequence[str]]) -> Sentences:
        return self.analyse_tokens(sentences).sentences

    def analyse_text(self, texts: Iterable[str]) -> Treebank:
        """Split, tag and parse texts."""
        model = _load(self, self.identity())
        tokens = _make_splitter(model.language).split(texts)
        return model.analyse(tokens.words, tokens.names, tokens.starts)

    def analyse_tokens(
        self, sentences: Sequence[Sequence[str]], tags: list[Tag] | None = None
    ) -> Treebank:
        """Tag and parse tokenised sentences. `tags`, one for each token, replace the tagger's."""
        model = _load(self, self.identity())
        word_ids: dict[str, int] = {}
        words = intern(chain.from_iterable(sentences), word_ids)
        starts = np.cumsum([0, *map(len, sentences)])
        tag_ids = None if tags is None else find_tag_ids(tags, model.tags)
        return model.analyse(words, list(word_ids), starts, tag_ids)

    def _read_manifest(self, key: str) -> Any:
        with open_parser_manifest(self.folder) as manifest:
            return manifest[key]


@lru_cache(maxsize=2)
def _make_splitter(language: str) -> Splitter:
    return Splitter(partial(make_quick_pipeline, language))


@lru_cache(maxsize=2)
def _load(parser: TransitionParser, identity: str) -> "ParserModel":
    """Load a parser once. With `identity` in the cache's key, a replaced one is loaded again."""
    import torch

    from fsldep.parsing.neural.model import ParserModel  # which imports Numba

    if parser.gpu and not torch.cuda.is_available():
        raise FsldepError(
            f"PyTorch finds no GPU. {advise_install()} Or parse without one, as with data.gpus=0."
        )
    return ParserModel.load(parser.folder).to("cuda" if parser.gpu else "cpu")
