"""Write a space's vectors in another tool's format."""

import logging
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from xopen import xopen

from fsldep.core.files import atomic
from fsldep.core.locations import check_apart, check_new
from fsldep.errors import FsldepError, check_choice
from fsldep.parsing.languages import to_spacy_code
from fsldep.parsing.locations import is_installed
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.space import VectorSpace
from fsldep.space.formats import word2vec
from fsldep.space.formats.libraries import import_gensim_models
from fsldep.space.formats.load import list_space_inputs

if TYPE_CHECKING:
    from spacy.language import Language

log = logging.getLogger(__name__)

_SUFFIXES = {".txt": "text", ".vec": "text", ".bin": "binary", ".kv": "gensim"}
_SPACE = re.compile(r"[ \t-\r]")  # those that separate in word2vec's formats
_COMPARED_WORDS = 200  # which tell whether a pipeline has a space's vectors
_COMPARED_AT_ONCE = 50_000  # vectors, so as to need little memory


def export(
    space: VectorSpace,
    path: Path,
    format: str | None,
    *,
    overwrite: bool,
    pipeline: str | None = None,
) -> int:
    """Write the vectors to `path`, which appears only once it is whole. Returns the number of
    keys. Neither a folder nor a file that the space was read from is ever replaced."""
    inputs = list_space_inputs(space)
    format = check_export(path, format, inputs, overwrite=overwrite, pipeline=pipeline)
    write = partial(_write_pipeline, base=pipeline) if pipeline else _WRITERS[format]
    with atomic(path) as scratch:  # the libraries compress by its suffix
        return write(space, scratch)


def check_export(
    path: Path, format: str | None, inputs: list[Path], *, overwrite: bool, pipeline: str | None
) -> str:
    """Refuse an export that cannot be done, or would replace an input. Returns its format."""
    check_apart([path], inputs)
    plain = Path(path.name.lower().removesuffix(".gz"))
    if not (format := format or _SUFFIXES.get(plain.suffix)):
        raise FsldepError(
            f"The name {path.name!r} gives no format. End it in {', '.join(_SUFFIXES)}, or set "
            f"the format to one of: {', '.join(_WRITERS)}."
        )
    check_choice("format", format, _WRITERS)
    if pipeline and format != "spacy":
        raise FsldepError(f"A pipeline is for the format spacy, not {format}.")
    if format == "spacy" and path.exists():
        raise FsldepError(f"{path} exists. Choose another name, or remove it.")
    check_new(path, overwrite=overwrite)
    return format


def _write_word2vec(space: VectorSpace, path: Path, *, binary: bool) -> int:
    """Write word2vec's text or binary format, and return the number of keys."""
    keys = space.vocabulary.keys
    rows = {key: row for key, row in keys.items() if not _SPACE.search(key)}
    if spaced := [key for key in keys if key not in rows]:
        for key in spaced:
            rows.setdefault(_SPACE.sub("_", key), keys[key])
        log.warning(
            f"This format has no spaces in keys, so {len(spaced):,} key(s) such as {spaced[0]!r} "
            f"got underscores. {len(keys) - len(rows):,} then equalled another, and were left out."
        )
    entries = ((key, space.vectors[row]) for key, row in sorted(rows.items(), key=lambda e: e[1]))
    with xopen(path, "wb", threads=0) as file:
        file.writelines(word2vec.encode(entries, len(rows), space.vectors.shape[1], binary=binary))
    return len(rows)


def _write_gensim(space: VectorSpace, path: Path) -> int:
    """Write gensim's KeyedVectors with the words' counts, and return the number of keys."""
    keys = space.vocabulary.keys
    keyed = import_gensim_models().KeyedVectors(space.vectors.shape[1])
    rows = np.fromiter(keys.values(), int)
    keyed.add_vectors(list(keys), space.vectors[rows])
    keyed.expandos["count"] = space.vocabulary.counts[rows]
    keyed.save(str(path), separately=[])
    return len(keys)


def _write_pipeline(space: VectorSpace, path: Path, base: str | None = None) -> int:
    """Write a spaCy pipeline, which needs no fsldep to load, and return its number of keys.

    It extends `base`. By default that is the pipeline that the vectors came from, or a blank one.
    """
    import spacy

    if base:
        nlp = _load_pipeline(base)
    else:
        nlp = _load_source_pipeline(space) or spacy.blank(to_spacy_code(space.language))
    had_vectors = bool(nlp.vocab.vectors.size)
    if had_vectors and not _have_same_vectors(nlp, space):
        raise FsldepError(
            f"The pipeline {base} has other vectors than this space, and its components need "
            f"them. Extend spacy:{base} itself, or choose a pipeline with no vectors."
        )
    forms = _list_forms(space)
    changed = _add_vectors(nlp, space, forms)
    first_new = len(space.words) - space.inferred
    for form, row in forms.items():
        if row >= first_new or (had_vectors and form in changed):
            _keep_whole(nlp, form)
    nlp.to_disk(path)
    return len(nlp.vocab.vectors.key2row)


def _add_vectors(nlp: "Language", space: VectorSpace, forms: dict[str, int]) -> set[str]:
    """Give each form the vector of its row in the space, and return those that lacked it. The
    pipeline's components read its table, so every row that it has stays as it is."""
    from spacy.vectors import Vectors

    old, strings = nlp.vocab.vectors, nlp.vocab.strings
    kept = np.asarray(old.data, np.float32).reshape(-1, space.vectors.shape[1])
    old_rows = np.array([old.key2row.get(strings[form], -1) for form in forms])
    rows = np.fromiter(forms.values(), int)
    same = old_rows >= 0
    for part in np.array_split(np.flatnonzero(same), len(forms) // _COMPARED_AT_ONCE + 1):
        same[part] = (kept[old_rows[part]] == space.vectors[rows[part]]).all(1)
    added, places = np.unique(rows[~same], return_inverse=True)

    table = Vectors(strings=strings, data=np.vstack([kept, space.vectors[added]]), name=old.name)
    changed = [form for form, is_same in zip(forms, same, strict=True) if not is_same]
    new = {strings.add(form): len(kept) + int(at) for form, at in zip(changed, places, strict=True)}
    for key, row in (old.key2row | new).items():
        table.add(key, row=row)
    nlp.vocab.vectors = table
    return set(changed)


def _list_forms(space: VectorSpace) -> dict[str, int]:
    """Map the spellings that a pipeline should know to their rows. spaCy looks tokens up as
    written, so a word of no fixed letter case gets several."""
    keys = space.vocabulary.keys
    first_new = len(space.words) - space.inferred
    cased = {
        form: row
        for key, row in keys.items()
        if space.vocabulary.lowercase or row >= first_new
        for form in (key.lower(), key[:1].upper() + key[1:], key.title(), key.upper())
    }
    return keys | {form: row for form, row in cased.items() if form not in keys}


def _keep_whole(nlp: "Language", form: str) -> None:
    """Make the tokenizer keep a term as one token, so that it has its vector."""
    from spacy.tokenizer import Tokenizer

    tokenizer = nlp.tokenizer
    if not isinstance(tokenizer, Tokenizer):  # as for Chinese, which has no such rules
        return
    splits = [[form]]
    # spaCy takes the end of "ATP7A." for an initial, and leaves the full stop on it.
    if f"{form}." not in tokenizer.rules and not nlp.vocab.has_vector(f"{form}."):
        splits.append([form, "."])
    for parts in splits:
        text = "".join(parts)
        if [token.text for token in tokenizer(text)] != parts:
            tokenizer.add_special_case(text, [{"ORTH": part} for part in parts])


def _load_pipeline(name: str) -> "Language":
    """Load a fresh copy of a pipeline, which may be changed without harm to the parsers in use."""
    import spacy

    name = name.removeprefix("spacy:")
    name = name if is_installed(name) else str(Path(name).expanduser())
    SpacyParser(name).identity()  # which fails if it is not a pipeline
    return spacy.load(name if is_installed(name) else Path(name))


def _load_source_pipeline(space: VectorSpace) -> "Language | None":
    """Load the pipeline that a space's vectors came from, if any. It is that space's parser."""
    name = space.parser
    if space.corpus or not (is_installed(name) or Path(name, "config.cfg").is_file()):
        return None
    nlp = _load_pipeline(name)
    return nlp if nlp.vocab.vectors.size and _have_same_vectors(nlp, space) else None


def _have_same_vectors(nlp: "Language", space: VectorSpace) -> bool:
    """Whether a pipeline has most of a space's first vectors. A few may have been replaced."""
    pairs = zip(space.words[:_COMPARED_WORDS], space.vectors, strict=False)
    same = [np.array_equal(np.asarray(nlp.vocab.get_vector(word)), v) for word, v in pairs]
    return 2 * sum(same) > len(same)


_WRITERS: dict[str, Callable[[VectorSpace, Path], int]] = {
    "text": partial(_write_word2vec, binary=False),
    "binary": partial(_write_word2vec, binary=True),
    "gensim": _write_gensim,
    "spacy": _write_pipeline,
}
