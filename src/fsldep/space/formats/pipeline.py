"""Write a space as a spaCy pipeline, which needs no fsldep to load."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fsldep.errors import FsldepError
from fsldep.parsing.installed import is_installed
from fsldep.parsing.languages import spacy_code
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.space import VectorSpace

if TYPE_CHECKING:
    from spacy.language import Language

_COMPARED = 200  # words, which tell whether a pipeline has a space's vectors


def write_pipeline(space: VectorSpace, path: Path, base: str | None = None) -> int:
    """Extend `base`. By default that is the pipeline that the vectors came from, or a blank one.

    Its components read its table of vectors, so every row that it has stays as it is.
    """
    import spacy
    from spacy.vectors import Vectors

    nlp = _loaded(base) if base else _source(space) or spacy.blank(spacy_code(space.language))
    old, strings = nlp.vocab.vectors, nlp.vocab.strings
    if old.size and not _same_vectors(nlp, space):
        raise FsldepError(
            f"The pipeline {base} has other vectors than this space, and its components need "
            f"them. Extend spacy:{base} itself, or choose a pipeline with no vectors."
        )
    kept = np.asarray(old.data, np.float32).reshape(-1, space.vectors.shape[1])
    forms = _forms(space)
    before = np.array([old.key2row.get(strings[form], -1) for form in forms])
    rows, same = np.fromiter(forms.values(), int), before >= 0
    for part in np.array_split(np.flatnonzero(same), len(forms) // 50_000 + 1):
        same[part] = (kept[before[part]] == space.vectors[rows[part]]).all(1)
    added, places = np.unique(rows[~same], return_inverse=True)

    table = Vectors(strings=strings, data=np.vstack([kept, space.vectors[added]]), name=old.name)
    changed = [form for form, is_same in zip(forms, same, strict=True) if not is_same]
    own = {strings.add(form): len(kept) + int(at) for form, at in zip(changed, places, strict=True)}
    for key, row in (old.key2row | own).items():
        table.add(key, row=row)
    nlp.vocab.vectors, first_new = table, len(space.words) - space.inferred
    for form, row in forms.items():  # so that a term is one token, and has its vector
        if (row >= first_new or (old.size and strings[form] in own)) and len(
            nlp.tokenizer(form)
        ) > 1:
            _keep_whole(nlp, form)
    nlp.to_disk(path)
    return len(table.key2row)


def _forms(space: VectorSpace) -> dict[str, int]:
    """spaCy looks tokens up as written, so a word of no fixed case gets several keys."""
    keys, first_new = space.vocabulary.keys, len(space.words) - space.inferred
    cased = {
        form: row
        for key, row in keys.items()
        if space.vocabulary.lowercase or row >= first_new
        for form in (key.lower(), key[:1].upper() + key[1:], key.title(), key.upper())
    }
    return keys | {form: row for form, row in cased.items() if form not in keys}


def _keep_whole(nlp: "Language", form: str) -> None:
    if add := getattr(nlp.tokenizer, "add_special_case", None):  # Chinese has no such rules
        add(form, [{"ORTH": form}])


def _loaded(name: str) -> "Language":
    import spacy

    name = name.removeprefix("spacy:")
    name = name if is_installed(name) else str(Path(name).expanduser())
    SpacyParser(name).identity()  # which fails if it is not a pipeline
    return spacy.load(name if is_installed(name) else Path(name))


def _source(space: VectorSpace) -> "Language | None":
    """A space that was made of a pipeline's vectors has that pipeline as its parser."""
    name = space.parser
    if space.corpus or not (is_installed(name) or Path(name, "config.cfg").is_file()):
        return None
    nlp = _loaded(name)
    return nlp if nlp.vocab.vectors.size and _same_vectors(nlp, space) else None


def _same_vectors(nlp: "Language", space: VectorSpace) -> bool:
    """Some of the space's may have been replaced."""
    pairs = zip(space.words[:_COMPARED], space.vectors, strict=False)
    same = [np.array_equal(np.asarray(nlp.vocab.get_vector(word)), v) for word, v in pairs]
    return 2 * sum(same) > len(same)
