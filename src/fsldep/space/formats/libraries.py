"""Read the vectors of fastText, gensim and spaCy, each through its own library."""

import shutil
import struct
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fsldep.corpus.opening import open_bytes
from fsldep.errors import FsldepError, require_extra
from fsldep.parsing.locations import SPACY_ENGLISH
from fsldep.space import MAX_DIM, VectorSpace
from fsldep.space.formats.conversion import VectorTable
from fsldep.space.formats.counts import (
    estimate_counts_by_frequency,
    estimate_counts_by_rank,
    is_in_frequency_order,
    look_up_frequencies,
    read_frequencies,
)

if TYPE_CHECKING:
    from gensim.models import KeyedVectors
    from spacy.language import Language
    from spacy.strings import StringStore

_FASTTEXT = (793712314).to_bytes(4, "little")  # how its .bin begins, with a version, since 2017
_HEADER = struct.Struct("<12id3i")  # twelve settings, a threshold, and three sizes
_HEADER_BYTES = 128  # enough for those, with the version before them
_PRUNED = 10  # a spaCy table with more keys than this for each row has been pruned


class _FastTextHeader(NamedTuple):
    """The fields that we need from the start of fastText's .bin."""

    dim: int
    loss: int
    model: int
    buckets: int
    words: int
    labels: int


def import_gensim_models() -> ModuleType:
    """Import `gensim.models`, or say which extra to install."""
    with require_extra("gensim", "That format"):
        import gensim.models

    models: ModuleType = gensim.models
    return models


def _read_fasttext_header(start: bytes) -> _FastTextHeader:
    if start.startswith(_FASTTEXT):
        start = start[8:]  # after that mark and a version, of four bytes each
    fields = _HEADER.unpack(start[: _HEADER.size].ljust(_HEADER.size, b"\0"))
    dim, _, _, _, _, _, loss, model, buckets, *_, words, labels = fields
    return _FastTextHeader(dim, loss, model, buckets, words, labels)


def is_fasttext(start: bytes) -> bool:
    """Whether a file is fastText's .bin. An old one has no mark, but begins with its settings, of
    which the loss and the model are codes from 1 to 3."""
    header = _read_fasttext_header(start)
    is_plausible = 0 < header.dim <= MAX_DIM and {header.loss, header.model} <= {1, 2, 3}
    return start.startswith(_FASTTEXT) or is_plausible


def read_fasttext(path: Path, limit: int | None) -> VectorTable:
    """Read the words' vectors and true counts from fastText's .bin, but not its n-grams."""
    with open_bytes(path) as source, path.open("rb") as raw, TemporaryDirectory() as scratch:
        start = source.read(_HEADER_BYTES)
        header = _read_fasttext_header(start)
        if header.labels:
            raise FsldepError(
                f"{path} is a supervised fastText model, which gensim cannot read. Give the .vec "
                "file that fastText wrote beside it."
            )
        plain = path.absolute()
        if raw.read(_HEADER_BYTES) != start:  # gensim would take compressed bytes for the matrices
            plain = Path(scratch, "model.bin")
            with plain.open("wb") as copy:
                copy.write(start)
                shutil.copyfileobj(source, copy)
        matrix_bytes = np.float32().itemsize * header.dim * (header.words + header.buckets)
        if plain.stat().st_size < max(_HEADER_BYTES, matrix_bytes):  # gensim might never end
            raise FsldepError(f"{path} is a fastText model that is cut short. Replace the file.")
        load = import_gensim_models().fasttext.load_facebook_vectors
        return _collect_keyed_vectors(path, limit, lambda: load(str(plain)))


def read_gensim(path: Path, limit: int | None) -> VectorTable:
    """Read gensim's pickle of KeyedVectors, or of a model that has them."""
    import_gensim_models()
    from gensim.utils import SaveLoad

    def load() -> "KeyedVectors":
        loaded = SaveLoad.load(str(path.absolute()))  # which gensim cannot take for a URL
        return getattr(loaded, "wv", loaded)

    return _collect_keyed_vectors(path, limit, load)


def _collect_keyed_vectors(
    path: Path, limit: int | None, load: Callable[[], "KeyedVectors"]
) -> VectorTable:
    """Collect what gensim loads from a file, and explain any failure to load it."""
    try:
        keyed = load()
        keys, counts = keyed.index_to_key[:limit], keyed.expandos.get("count")
        vectors = keyed.vectors[: len(keys)]
    except Exception as error:  # a pickle may raise anything
        raise FsldepError(
            f"gensim could not read {path} ({type(error).__name__}: {error}). It is damaged, holds "
            "no word vectors, or is from an old gensim. With that one, call save_word2vec_format."
        ) from error
    # For a file with no counts, gensim makes up a countdown.
    made_up = counts is None or (counts[: len(keys) - 1] - counts[1 : len(keys)] == 1).all()
    table = VectorTable(str(path))
    for row, key in enumerate(keys):
        table.add([str(key)], vectors[row], f"key {key!r}", 0 if made_up else counts[row])
    return table


def convert_pipeline(
    nlp: "Language", strings: "StringStore | dict[int, str]", name: str, limit: int | None
) -> VectorSpace:
    """Make a space of a spaCy pipeline's vectors. Where many keys share a row, the commonest names
    it, and the others still find it. But in a pruned table the first names it, since spaCy gave
    that word's vector to all the others. `strings` spells the table's keys."""
    vectors = nlp.vocab.vectors
    if not vectors.key2row:
        raise FsldepError(
            f"The spaCy model {name} has no table of word vectors. Use one that has, such as "
            "spacy:en_core_web_md."
        )
    data, language = np.asarray(vectors.data, np.float32), nlp.lang or "xx"
    firsts: dict[int, int] = {}  # en_core_web_md stores many of its vectors more than once
    first_of = [firsts.setdefault(hash(vector.tobytes()), row) for row, vector in enumerate(data)]
    rows = {strings[key]: row for key, row in vectors.key2row.items() if key in strings}
    is_pruned = len(rows) > _PRUNED * len(data)
    ordered, counts = _order_and_count_keys(rows, language, is_pruned=is_pruned)
    keys_by_row = defaultdict(list)
    for key in filter(str.strip, ordered):
        keys_by_row[first_of[rows[key]]].append(key)
    owners = {row: key.lower() for key, row in reversed(rows.items())} if is_pruned else {}
    chosen = list(keys_by_row)[:limit]
    for row in chosen if is_pruned else ():
        keys_by_row[row].sort(key=lambda key: key.lower() != owners.get(row))
    keys = [keys_by_row[row] for row in chosen]
    totals = [sum([counts.get(key, 0) for key in own]) for own in keys]
    table = VectorTable.from_matrix(name, data, chosen, keys, totals)
    parser = name if "parser" in nlp.pipe_names else SPACY_ENGLISH
    return table.space(model=Path(name).name, parser=parser, language=language)


def _order_and_count_keys(
    rows: dict[str, int], language: str, *, is_pruned: bool
) -> tuple[list[str], dict[str, int]]:
    """Put the commonest keys first, and estimate their counts, which spaCy's tables lack.

    A table's own order is kept if it is by frequency, since it tells "Haus" from "haus" where
    wordfreq cannot. But the English ready fits know rows and counts as wordfreq gives them.
    """
    keys, by_row = list(rows), sorted(rows, key=rows.__getitem__)
    if language == "en":
        listed = read_frequencies(language)
        frequencies = [listed.get(key.lower(), 0.0) for key in keys]
    elif not is_pruned and is_in_frequency_order(by_row, language):
        return by_row, dict(zip(by_row, estimate_counts_by_rank(len(keys)).tolist(), strict=True))
    else:
        frequencies = look_up_frequencies(keys, language)
    has_capital = np.array([key != key.lower() for key in keys])
    order = np.lexsort([has_capital, np.negative(frequencies)])
    return [keys[index] for index in order.tolist()], estimate_counts_by_frequency(by_row, language)
