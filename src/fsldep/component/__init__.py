"""The spaCy component `fsldep`, which infers vectors for a Doc's unknown words.

spaCy imports this package whenever it starts, so the rest of fsldep is imported only when needed.
"""

import shutil
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span, Token

from fsldep.component.hooks import attach_hooks, store_vectors
from fsldep.core.files import atomic
from fsldep.core.vocabulary import UNKNOWN, normalise

if TYPE_CHECKING:
    from fsldep.api import Space

_REACH = 50  # tokens on each side of a word, where sentences are longer or are not marked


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
        from fsldep.space.ready import with_ready_fit

        if self.source:
            return load(self.source)
        name = "{lang}_{name}".format_map(self.nlp.meta)
        return Space.of(with_ready_fit(convert_pipeline(self.nlp, name, None)))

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
        store_vectors(doc, vectors)
        attach_hooks(doc, self)
        # Where a pipeline has no table of vectors, spaCy reads `doc.tensor` instead, which is in
        # every copy of a Doc. But a later component may need the tensor that is there now.
        if not doc.vocab.vectors.size and self.nlp.pipeline[-1][1] is self:
            rows: Any = [token.vector for token in doc]
            rows = np.array(rows, np.float32).reshape(len(doc), space.vectors.shape[1])
            doc.tensor = rows
        return doc

    def restore(self, doc: Doc) -> Doc:
        """Make `vector` give the kept vectors again, in a Doc that was copied without its hooks."""
        attach_hooks(doc, self)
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
