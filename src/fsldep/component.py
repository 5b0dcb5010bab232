"""The spaCy component `fsldep`, which infers vectors for a Doc's unknown words.

The vectors are stored as token extensions, which travel with the Doc's user data. `token.vector`
reads them through hooks, which spaCy does not always copy, so `restore` can attach them again.

spaCy imports this module whenever it starts, so the rest of fsldep is imported only when needed.
"""

import shutil
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from spacy.language import Language
from spacy.strings import StringStore
from spacy.tokens import Doc, Span, Token
from spacy.vectors import Vectors

from fsldep.core.files import atomic
from fsldep.core.vocabulary import UNKNOWN, normalise

if TYPE_CHECKING:
    from fsldep.api import Space

_REACH = 50  # tokens on each side of a word, where sentences are longer or are not marked
_VECTOR = "fsldep_vector"
_TEXT = "fsldep_text"  # the token's text when it got that vector
_NOT_KEYS = ("strings", "vectors")  # the parts of a serialised table of vectors, but for its keys

for _name in (_VECTOR, _TEXT):
    if not Token.has_extension(_name):
        Token.set_extension(_name, default=None)


@Language.factory("fsldep", default_config={"space": None, "method": None})
def make_component(nlp: Language, name: str, space: str | None, method: str | None) -> "Component":
    """Make the component for `nlp.add_pipe("fsldep")`."""
    # With `n_process`, spaCy rebuilds each Doc from bytes, which drops its hooks, and then calls no
    # component or callback. So this wraps that private method, for this pipeline alone.
    vars(nlp)["_multiprocessing_pipe"] = partial(_pipe_with_hooks, nlp)
    return Component(nlp, space, method)


def _pipe_with_hooks(nlp: Language, *arguments: Any) -> Iterator[Doc]:
    """Give the Docs that come back from other processes their hooks again."""
    for doc in type(nlp)._multiprocessing_pipe(nlp, *arguments):
        for _, component in nlp.pipeline:
            if isinstance(component, Component):
                component.restore(doc)
        yield doc


class Component:
    """Gives each unknown word a vector from its sentences in the document.

    With no `space`, that is among the pipeline's own vectors. With one, all tokens get that
    space's vectors. Each is kept as `token._.fsldep_vector`, which `token.vector` then gives.
    """

    def __init__(self, nlp: Language, source: str | None, method: str | None) -> None:
        self.nlp = nlp
        self.source = source
        self.method = method

    @cached_property
    def space(self) -> "Space":
        """The space that `source` names, or else the pipeline's vectors, opened on first use."""
        from fsldep.api import Space, load
        from fsldep.space.formats.libraries import convert_pipeline
        from fsldep.space.ready import with_ready_fits

        if self.source:
            return load(self.source)
        name = "{lang}_{name}".format_map(self.nlp.meta)
        return Space.of(
            with_ready_fits(convert_pipeline(self.nlp, self.nlp.vocab.strings, name, None))
        )

    def __call__(self, doc: Doc) -> Doc:
        space = self.space
        vectors: dict[str, np.ndarray | None] = {}
        unknown: dict[str, list[Token]] = defaultdict(list)
        for token, row in zip(doc, space.vocabulary.ids(t.text for t in doc), strict=True):
            if row != UNKNOWN:
                vectors.setdefault(token.text, np.array(space.vectors[row]))
            elif any(map(str.isalpha, token.text)):
                unknown[normalise(token.text, lowercase=True)].append(token)
        starts = [each.start for each in doc.sents] if doc.has_annotation("SENT_START") else [0]
        sentences = {word: _find_sentences(tokens, starts) for word, tokens in unknown.items()}
        results = space.infer_many(sentences, self.method)
        for tokens, result in zip(unknown.values(), results, strict=True):
            vectors |= {token.text: result.vector for token in tokens}
        _store_vectors(doc, vectors)
        self.restore(doc)
        # Where a pipeline has no table of vectors, spaCy reads `doc.tensor` instead, which is in
        # every copy of a Doc. But a later component may need the tensor that is there now.
        if not doc.vocab.vectors.size and self.nlp.pipeline[-1][1] is self:
            rows: Any = [token.vector for token in doc]
            rows = np.array(rows, np.float32).reshape(len(doc), space.vectors.shape[1])
            doc.tensor = rows
        return doc

    def restore(self, doc: Doc) -> Doc:
        """Make `vector` give the kept vectors again, in a Doc that was copied without its hooks."""
        offsets = _list_kept_offsets(doc)
        if len(doc) and not offsets:
            return doc
        for token in doc:
            if token._.get(_TEXT) is None:  # as in a Doc that an earlier release saved
                token._.set(_TEXT, token.text)
        by_text: dict[str, np.ndarray | None] = {}
        for offset in offsets:
            text = doc.user_data.get(_data_key(_TEXT, offset))
            if text is not None and by_text.get(text) is None:
                by_text[text] = doc.user_data[_data_key(_VECTOR, offset)]
        widths = (len(vector) for vector in by_text.values() if vector is not None)
        dim = next(widths, 0) or self.space.vectors.shape[1]
        _Hooks(by_text, dim, self).attach(doc)
        table = doc.vocab.vectors
        if type(table) is Vectors and table.size and table.shape[1] != dim:
            doc.vocab.vectors = _MergeableTable(
                doc.vocab.strings, table.data, *_describe_table(table)
            )
        return doc

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        """Save a copy of the space with the pipeline, unless it uses the pipeline's vectors."""
        if not self.source:
            return
        with atomic(path) as scratch:
            self.space.save(scratch)
            shutil.rmtree(path, ignore_errors=True)

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> Self:
        """Use the copy of the space that `to_disk` saved."""
        if self.source:
            self.source = str(path)
            vars(self).pop("space", None)
        return self


def _find_sentences(tokens: list[Token], starts: list[int]) -> list[Span]:
    """Find the sentences that hold a word's tokens. `starts` has each sentence's first token."""
    doc = tokens[0].doc
    spans: list[Span] = []
    for token in tokens:
        if not spans or token.i >= spans[-1].end:
            following = bisect(starts, token.i)
            start = starts[following - 1]
            end = starts[following] if following < len(starts) else len(doc)
            if end - start > 2 * _REACH:
                start = max(start, token.i - _REACH)
                end = min(end, token.i + _REACH + 1)
            spans.append(doc[start:end])
    return spans


def _store_vectors(doc: Doc, vectors: dict[str, np.ndarray | None]) -> None:
    """Give each token the vector for its text, in place of any that was stored before."""
    for offset in _list_kept_offsets(doc):  # a span's copy also has its neighbours' entries
        for name in (_VECTOR, _TEXT):
            doc.user_data.pop(_data_key(name, offset), None)
    for token in doc:
        token._.set(_VECTOR, vectors.get(token.text))
        token._.set(_TEXT, token.text)


def _data_key(name: str, offset: int) -> Any:
    """Give the key in a Doc's user data for an extension of the token at a character offset."""
    return "._.", name, offset, None


def _list_kept_offsets(doc: Doc) -> list[int]:
    """List the character offsets for which the component has left an entry in the user data."""
    keys: Iterator[Any] = (key for key in doc.user_data if isinstance(key, tuple))
    return [key[2] for key in keys if key[:2] == ("._.", _VECTOR)]


class _Hooks:
    """What `vector` and `has_vector` give in a Doc that the component has read.

    spaCy keeps extensions by character offset, so after tokens are merged or split, or Docs are
    joined, an entry may be another word's. And `span.as_doc()` copies the hooks without any
    entries. So the hooks also hold the Doc's vectors by their tokens' text.
    """

    def __init__(
        self, by_text: dict[str, np.ndarray | None], dim: int, component: Component
    ) -> None:
        self.by_text, self.dim = by_text, dim
        self.uses_pipeline_vectors = not component.source
        self.component: Component | None = component

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"component": None}  # a pickled Doc should not hold a whole space

    def attach(self, doc: Doc) -> None:
        """Give the Doc new dictionaries of hooks, as `span.as_doc()` shares them among Docs."""
        for_token = {"vector": self.get_vector, "has_vector": self.has_vector}
        for_span = {"vector": self.average_vectors, "has_vector": _has_any_vector}
        doc.user_token_hooks = doc.user_token_hooks | for_token
        doc.user_span_hooks = doc.user_span_hooks | for_span
        # A Doc would otherwise remember its norm from before the vectors or the tokens changed.
        doc.user_hooks = doc.user_hooks | for_span | {"vector_norm": _measure_norm}

    def get_vector(self, token: Token) -> np.ndarray:
        """As in spaCy, a token with no vector gives zeros, and `has_vector` says so."""
        vector = self._find_vector(token)
        return np.zeros(self.dim, np.float32) if vector is None else vector

    def has_vector(self, token: Token) -> bool:
        return self._find_vector(token) is not None

    def average_vectors(self, tokens: Doc | Span) -> np.ndarray:
        total = sum((token.vector for token in tokens), np.zeros(self.dim, np.float32))
        return total / max(1, len(tokens))

    def _find_vector(self, token: Token) -> Any:
        """Find the token's own entry, or else the vector for its text, or else give None."""
        text = token.text
        if token._.get(_TEXT) == text and token._.get(_VECTOR) is not None:
            return token._.get(_VECTOR)
        if self.by_text.get(text) is not None:
            return self.by_text[text]
        if self.uses_pipeline_vectors:  # to which spaCy itself adds merged tokens
            return token.vocab.get_vector(token.orth) if token.lex.has_vector else None
        if text in self.by_text:
            return None
        if self.component:
            space = self.component.space
            (row,) = space.vocabulary.ids([text])
            if row != UNKNOWN:
                return np.array(space.vectors[row])
        parts = [self.by_text[part] for part in self._split_merged(text)]
        vectors = [vector for vector in parts if vector is not None]
        return np.sum(vectors, axis=0) / len(parts) if vectors else None

    def _split_merged(self, text: str) -> list[str]:
        """Cut a text into tokens that the component read in this Doc. Gives [] if it cannot."""
        parts = []
        for rest in text.split():
            while rest:
                prefixes = (rest[:end] for end in range(len(rest), 0, -1))
                part = next((prefix for prefix in prefixes if prefix in self.by_text), None)
                if part is None:
                    return []
                parts.append(part)
                rest = rest.removeprefix(part)
        return parts


def _has_any_vector(tokens: Doc | Span) -> bool:
    return any(token.has_vector for token in tokens)


def _measure_norm(doc: Doc) -> float:
    return float(np.linalg.norm(cast(np.ndarray, doc.vector)))


class _MergeableTable(Vectors):
    """A pipeline's table of vectors, where the component's space has another width.

    To merge tokens, spaCy adds their span's vector to this table, and fails if it does not fit.
    The mean of the table's own vectors for those words is added in its place.
    """

    def __init__(self, strings: StringStore, data: Any, name: str | None, keys: bytes) -> None:
        super().__init__(data=data, name=name)
        self.from_bytes(keys, exclude=_NOT_KEYS)
        self.vocab_strings = strings  # as unpickling leaves `self.strings` apart from the vocab's

    def __reduce__(self) -> tuple[Any, ...]:
        return _MergeableTable, (self.vocab_strings, self.data, *_describe_table(self))

    def add(self, key: str | int, *, vector: Any = None, row: int | None = None) -> int:
        if vector is not None and len(vector) != self.shape[1]:
            strings = self.vocab_strings
            words = [strings[word] for word in strings.as_string(key).split()]
            own = [self[word] for word in words if word in self]
            vector = sum(own) / len(words) if own else np.zeros(self.shape[1], np.float32)
        return int(super().add(key, vector=vector, row=row))


def _describe_table(table: Vectors) -> tuple[str | None, bytes]:
    """Give a table's name, and its keys and settings as bytes."""
    return table.name, table.to_bytes(exclude=_NOT_KEYS)
