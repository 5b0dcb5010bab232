"""Formats that only their own library reads. Each library is imported when it is needed."""

import importlib
import shutil
import struct
from collections import defaultdict
from collections.abc import Callable
from hashlib import sha1
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from fsldep.corpus.opening import open_bytes
from fsldep.errors import FsldepError, require_extra
from fsldep.space import MAX_DIM, VectorSpace
from fsldep.space.formats.counts import counts_by_frequency, frequencies
from fsldep.space.formats.table import DEFAULT_PARSER, VectorTable

if TYPE_CHECKING:
    from spacy.language import Language

_FASTTEXT = (793712314).to_bytes(4, "little")  # how its .bin begins, with a version, since 2017
_PRUNED = 10  # keys for each row
_SETTINGS = struct.Struct("<12id3i")  # twelve settings, a threshold, and three sizes


def gensim_models() -> Any:
    with require_extra("gensim", "That format"):
        import gensim.models

    return gensim.models


def _fasttext_settings(start: bytes) -> tuple[Any, ...]:
    settings = start[8:] if start.startswith(_FASTTEXT) else start
    return _SETTINGS.unpack(settings[: _SETTINGS.size].ljust(_SETTINGS.size, b"\0"))


def is_fasttext(start: bytes) -> bool:
    """An old one begins with its settings, of which the loss and the model are small codes."""
    dim, _, _, _, _, _, loss, model, *_ = _fasttext_settings(start)
    return start.startswith(_FASTTEXT) or (0 < dim <= MAX_DIM and {loss, model} <= {1, 2, 3})


def read_fasttext(path: Path, limit: int | None) -> VectorTable:
    """Its words' vectors and their true counts, but not its n-grams."""
    with open_bytes(path) as source, path.open("rb") as raw, TemporaryDirectory() as scratch:
        start, plain = source.read(128), path.absolute()
        dim, *_, buckets, _, _, _, _, _, words, labels = _fasttext_settings(start)
        if labels:
            raise FsldepError(
                f"{path} is a supervised fastText model, which gensim cannot read. Give the .vec "
                "file that fastText wrote beside it."
            )
        if raw.read(128) != start:  # gensim would take the compressed bytes for the matrices
            with (plain := Path(scratch, "model.bin")).open("wb") as copy:
                copy.write(start)
                shutil.copyfileobj(source, copy)
        if plain.stat().st_size < max(128, 4 * dim * (words + buckets)):  # gensim might never end
            raise FsldepError(f"{path} is a fastText model that is cut short. Replace the file.")
        return _table(path, limit, lambda models: models.fasttext.load_facebook_vectors(str(plain)))


def read_gensim(path: Path, limit: int | None) -> VectorTable:
    def load(models: Any) -> Any:
        # An absolute path, which gensim cannot take for a URL.
        loaded = importlib.import_module("gensim.utils").SaveLoad.load(str(path.absolute()))
        return getattr(loaded, "wv", loaded)

    return _table(path, limit, load)


def _table(path: Path, limit: int | None, load: Callable[[Any], Any]) -> VectorTable:
    models = gensim_models()
    try:
        keyed = load(models)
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


def spacy_space(nlp: "Language", name: str, limit: int | None) -> VectorSpace:
    """Where many keys share a row, the commonest names it, and the others still find it. But in a
    pruned table the first names it, since spaCy gave that word's vector to all the others."""
    vocab, vectors = nlp.vocab, nlp.vocab.vectors
    if not vectors.key2row:
        raise FsldepError(
            f"The spaCy model {name} has no table of word vectors. Use one that has, such as "
            "spacy:en_core_web_md."
        )
    data, language = np.asarray(vectors.data, np.float32), nlp.lang or "xx"
    firsts: dict[bytes, int] = {}  # en_core_web_md stores many of its vectors more than once
    first_of = [firsts.setdefault(sha1(vector).digest(), row) for row, vector in enumerate(data)]
    rows = {vocab.strings[k]: row for k, row in vectors.key2row.items() if k in vocab.strings}
    keys = defaultdict(list)
    for key in _commonest_first([key for key in rows if key.strip()], language):
        keys[first_of[rows[key]]].append(key)
    table, counts = (
        VectorTable(name),
        counts_by_frequency(sorted(rows, key=rows.__getitem__), language),
    )
    pruned = len(rows) > _PRUNED * len(data)
    owners = {row: key.lower() for key, row in reversed(rows.items())} if pruned else {}
    for row in list(keys)[:limit]:
        keys[row].sort(key=lambda key: key.lower() != owners.get(row))
        table.add(keys[row], data[row], f"row {row}", sum(counts.get(key, 0) for key in keys[row]))
    parser = name if "parser" in nlp.pipe_names else DEFAULT_PARSER
    return table.space(model=Path(name).name, parser=parser, language=language)


def _commonest_first(keys: list[str], language: str) -> list[str]:
    """spaCy's tables have no counts, and neither their rows nor their keys need be in order."""
    known = frequencies(language)
    return sorted(keys, key=lambda key: (-known.get(key.lower(), 0), key != key.lower()))
