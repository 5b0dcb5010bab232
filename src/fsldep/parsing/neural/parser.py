"""A saved parser behind fsldep's parser interface. It loads its weights on first use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fsldep.core.cuda import advise_install
from fsldep.core.sentence import Sentence, Sentences, intern
from fsldep.errors import FsldepError
from fsldep.parsing.neural.manifest import ROOT, manifest_of
from fsldep.parsing.neural.splitter import Splitter
from fsldep.parsing.neural.treebank import Tag, Treebank

if TYPE_CHECKING:
    from fsldep.parsing.neural.model import ParserModel


@dataclass(frozen=True)
class TransitionParser:
    name: str  # its folder
    gpu: bool = False

    def identity(self) -> str:
        return f"fsldep-{self._about('fingerprint')}"

    def language(self) -> str:
        return self._about("language")

    def labels(self) -> list[str]:
        return [*self._about("labels"), ROOT]

    def tokenise(self, text: str) -> list[tuple[int, str]]:
        return self._loaded()[1].tokenise(text)

    def parse_each(self, texts: Iterable[str]) -> list[list[Sentence]]:
        model, splitter = self._loaded()
        tokens = splitter.split(texts)
        parses = iter(model.analyse(tokens.words, tokens.names, tokens.starts).sentences)
        return [[*islice(parses, count)] for count in tokens.sentence_counts]

    def parse_text(self, texts: Iterable[str]) -> Sentences:
        return self.analyse_text(texts).sentences

    def parse_tokens(self, sentences: Sequence[Sequence[str]]) -> Sentences:
        return self.analyse_tokens(sentences).sentences

    def analyse_text(self, texts: Iterable[str]) -> Treebank:
        model, splitter = self._loaded()
        return model.analyse(*splitter.split(texts)[:3])

    def analyse_tokens(
        self, sentences: Sequence[Sequence[str]], tags: list[Tag] | None = None
    ) -> Treebank:
        model, names = self._loaded()[0], dict[str, int]()
        words = intern(chain.from_iterable(sentences), names)
        starts = np.cumsum([0, *map(len, sentences)])
        given = None if tags is None else tag_ids(tags, model.tags)
        return model.analyse(words, list(names), starts, given)

    def _about(self, key: str) -> Any:
        with manifest_of(Path(self.name)) as manifest:
            return manifest[key]

    def _loaded(self) -> tuple["ParserModel", Splitter]:
        return _load(self, self.identity())


def tag_ids(tags: list[Tag], known: list[Tag]) -> np.ndarray:
    """An unknown pair counts as the commonest with its XPOS, or else its UPOS, or as no tag."""
    ids: dict[Tag, int] = {}
    for id, (universal, specific) in reversed([*enumerate(known)]):
        ids["_", specific] = ids[universal, "_"] = id
    ids |= {tag: id for id, tag in enumerate(known)}
    tries = ([tag, ("_", tag[1]), (tag[0], "_")] for tag in tags)
    found = ([ids[key] for key in keys if key in ids and key != ("_", "_")] for keys in tries)
    return np.array([each[0] if each else len(known) for each in found], np.int64)


@lru_cache(maxsize=2)
def _load(parser: TransitionParser, identity: str) -> tuple["ParserModel", Splitter]:
    import torch

    from fsldep.parsing.neural.model import ParserModel  # which imports Numba

    if parser.gpu and not torch.cuda.is_available():
        raise FsldepError(
            f"PyTorch finds no GPU. {advise_install()} Or parse without one, as with data.gpus=0."
        )
    model = ParserModel.load(Path(parser.name)).to("cuda" if parser.gpu else "cpu")
    return model, Splitter(model.language)
