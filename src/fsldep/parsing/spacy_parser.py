"""spaCy's dependency parser. spaCy is imported on first use, as it takes seconds."""

import importlib.metadata
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fsldep.core.cuda import choose_cupy_package
from fsldep.core.files import read_json
from fsldep.core.sentence import Sentence, Sentences
from fsldep.errors import FsldepError
from fsldep.parsing.locations import is_installed
from fsldep.parsing.splitter import Splitter

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Span

_TAGGERS = ["tagger", "morphologizer", "attribute_ruler"]
_UNUSED = ["lemmatizer", "ner", "senter"]
_BATCH, _GPU_BATCH = 64, 512
_KEPT_WORDS = 50_000  # past which a memory zone is used, in which the tokeniser caches nothing
_LARGE_BYTES = 10**7  # of vectors, which are then mapped and not read
_LOCK = threading.RLock()


@dataclass(frozen=True)
class SpacyParser:
    """A spaCy pipeline, named by its package or its folder. `Parser` explains the methods."""

    name: str
    gpu: bool = False  # only in a worker process, since spaCy moves all its pipelines there
    tags: bool = False  # also run the taggers

    def identity(self) -> str:
        if is_installed(self.name):
            return f"{self.name}-{importlib.metadata.version(self.name)}"
        if meta := self._read_meta():
            return "{lang}_{name}-{version}".format_map(meta)
        if Path(self.name).name != self.name:
            raise FsldepError(
                f"There is no parser in {self.name}. If it has moved, give its folder as "
                "data.parser or --parser."
            )
        raise FsldepError(
            f"The spaCy model {self.name!r} is not installed. Run `python -m spacy download "
            f"{self.name}`, or set data.parser or --parser to another model, a folder or `fast`."
        )

    def language(self) -> str:
        # The name of an installed pipeline begins with its language's code.
        return self._read_meta().get("lang") or Path(self.name).name.split("_")[0]

    def _read_meta(self) -> dict[str, str]:
        """Read a pipeline folder's meta.json, unless an installed pipeline has the same name."""
        path = Path(self.name) / "meta.json"
        if not path.is_file() or is_installed(self.name):
            return {}
        try:
            return {key: read_json(path)[key] for key in ("lang", "name", "version")}
        except (ValueError, LookupError, TypeError):
            raise FsldepError(f"{path} is damaged, or is not a spaCy pipeline's.") from None

    def labels(self) -> list[str]:
        return [label.lower() for label in _require_parser(self).get_pipe("parser").labels]  # type: ignore[attr-defined]

    def can_use_gpu(self) -> bool:
        try:
            from thinc.compat import has_cupy_gpu
        except ImportError:  # a node without spaCy can still train on a store
            return False
        return has_cupy_gpu

    def pipeline(self) -> "Language":
        """Return the pipeline, which is loaded once and without the components we do not need."""
        with _LOCK:
            return _load_pipeline(self)

    def tokenise(self, text: str) -> list[tuple[int, str]]:
        with _borrow_pipeline(self) as nlp:
            return [(token.idx, token.text) for token in nlp.make_doc(text)]

    def split_text(self, texts: Iterable[str]) -> Sentences:
        return _make_splitter(self.name).split(texts).to_sentences()

    def parse_each(self, texts: Iterable[str]) -> list[list[Sentence]]:
        with self.docs(texts) as docs:
            return [[*map(from_span, doc.sents)] for doc in docs]

    def parse_text(self, texts: Iterable[str]) -> Sentences:
        return Sentences.pack(chain.from_iterable(self.parse_each(texts)))

    def parse_tokens(self, sentences: Sequence[Sequence[str]]) -> Sentences:
        with self.docs(sentences) as docs:
            return Sentences.pack(from_span(doc[:]) for doc in docs)

    @contextmanager
    def docs(self, inputs: Iterable[str | Sequence[str]]) -> Iterator[Iterator["Doc"]]:
        """Parse texts or tokenised sentences into Docs, which are valid only in the block."""
        from spacy.tokens import Doc

        def to_input(each: str | Sequence[str]) -> str | Doc:
            if isinstance(each, str):
                return each
            return Doc(nlp.vocab, list(each), sent_starts=[i == 0 for i in range(len(each))])

        with _borrow_pipeline(self) as nlp:
            yield nlp.pipe(map(to_input, inputs), batch_size=_GPU_BATCH if self.gpu else _BATCH)


@contextmanager
def _borrow_pipeline(parser: SpacyParser) -> Iterator["Language"]:
    """Lend the pipeline to one thread at a time.

    spaCy keeps every string, except those first seen in a memory zone. The end of a zone would free
    strings that another thread is still using.
    """
    with _LOCK:
        nlp = _require_parser(parser)
        with nlp.memory_zone() if len(nlp.vocab) > _KEPT_WORDS else nullcontext():
            yield nlp


def _require_parser(parser: SpacyParser) -> "Language":
    """Return the pipeline, and raise an error if it has no dependency parser."""
    nlp, name = parser.pipeline(), parser.name
    if "parser" not in nlp.pipe_names:
        raise FsldepError(f"The spaCy model {name!r} has no parser. Set data.parser to another.")
    return nlp


@lru_cache(maxsize=2)
def _load_pipeline(parser: SpacyParser) -> "Language":
    parser.identity()  # which says what to do if the pipeline is missing
    import spacy

    if parser.gpu and not spacy.prefer_gpu():
        raise FsldepError(
            f"spaCy finds no GPU. Run `pip install {choose_cupy_package()}`, or set data.gpus=0."
        )
    if parser.gpu or parser.tags:
        return _load_without(parser.name, _UNUSED + ([] if parser.tags else _TAGGERS))

    # A large pipeline's strings and vectors take seconds to read, and a parse needs few of them.
    nlp = _load_without(parser.name, [*_UNUSED, *_TAGGERS, "strings", "vectors"])
    folder, vectors = Path(str(nlp.path), "vocab"), cast(Any, nlp.vocab.vectors)
    is_large = (folder / "vectors").is_file() and (folder / "vectors").stat().st_size > _LARGE_BYTES
    with _explain_failure(parser.name):
        vectors.from_disk(folder, exclude=["strings", *["vectors"] * is_large])
        if is_large:
            vectors.data = np.asarray(np.load(folder / "vectors", mmap_mode="c"))
        if not is_large or {*nlp.pipe_names} - {"tok2vec", "parser"}:
            nlp.vocab.strings.from_disk(folder / "strings.json")
    return nlp


def map_strings(nlp: "Language") -> dict[int, str]:
    """Read all of a pipeline's stored strings, by their ids. It may have loaded only a few."""
    from spacy.strings import get_string_id
    from spacy.symbols import IDS  # words such as "agent", which spaCy knows and does not store

    with _explain_failure(str(nlp.path)):
        strings = [*IDS, *read_json(Path(str(nlp.path), "vocab", "strings.json"))]
    return dict(zip(map(get_string_id, strings), strings, strict=True))


@lru_cache(maxsize=2)
def _make_splitter(name: str) -> Splitter:
    """Make a splitter with a pipeline's own tokeniser, which may not be its language's usual."""
    networks = ["tok2vec", "transformer", "parser", *_TAGGERS, *_UNUSED]
    return Splitter(partial(_load_without, name, [*networks, "vocab"]))


def _load_without(name: str, excluded: list[str]) -> "Language":
    import spacy

    with _explain_failure(name):
        # Given a string, spaCy would import any package of that name.
        return spacy.load(name if is_installed(name) else Path(name), exclude=excluded)


@contextmanager
def _explain_failure(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, AttributeError, ValueError) as error:
        raise FsldepError(
            f"spaCy could not load {name!r} ({error}). Set data.parser to a spaCy model."
        ) from None


def from_span(span: "Span") -> Sentence:
    """Turn a spaCy span into a parse. A token whose head lies outside it becomes a root."""
    tokens = list(span)
    heads = [token.head.i - span.start for token in tokens]
    return Sentence(
        [token.text for token in tokens],
        [head if 0 <= head < len(heads) else own for own, head in enumerate(heads)],
        [token.dep_.lower() for token in tokens],
    )
