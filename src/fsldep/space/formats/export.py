"""Write a space's vectors in another tool's format."""

import logging
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from xopen import xopen

from fsldep.core.files import atomic, check_apart, check_new
from fsldep.errors import FsldepError, check_choice
from fsldep.space import VectorSpace
from fsldep.space.formats import word2vec
from fsldep.space.formats.libraries import gensim_models
from fsldep.space.formats.load import list_space_inputs
from fsldep.space.formats.pipeline import write_pipeline

log = logging.getLogger(__name__)

_SUFFIXES = {".txt": "text", ".vec": "text", ".bin": "binary", ".kv": "gensim"}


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
    write = partial(write_pipeline, base=pipeline) if pipeline else _WRITERS[format]
    # The libraries compress by a file's suffix, so the scratch file has the real name.
    with atomic(path) as scratch, TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        count = write(space, named := Path(folder).absolute() / path.name)
        named.replace(scratch)
    return count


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
    keys = space.vocabulary.keys
    rows = {key: row for key, row in keys.items() if not re.search(r"[ \t-\r]", key)}
    if spaced := [key for key in keys if key not in rows]:
        for key in spaced:
            rows.setdefault(re.sub(r"[ \t-\r]", "_", key), keys[key])
        log.warning(
            f"This format has no spaces in keys, so {len(spaced):,} key(s) such as {spaced[0]!r} "
            f"got underscores. {len(keys) - len(rows):,} then equalled another, and were left out."
        )
    entries = ((key, space.vectors[row]) for key, row in sorted(rows.items(), key=lambda e: e[1]))
    with xopen(path, "wb", threads=0) as file:
        file.writelines(word2vec.encode(entries, len(rows), space.vectors.shape[1], binary=binary))
    return len(rows)


def _write_gensim(space: VectorSpace, path: Path) -> int:
    keys, keyed = space.vocabulary.keys, gensim_models().KeyedVectors(space.vectors.shape[1])
    rows = np.fromiter(keys.values(), int)
    keyed.add_vectors(list(keys), space.vectors[rows])
    keyed.expandos["count"] = space.vocabulary.counts[rows]
    keyed.save(str(path), separately=[])
    return len(keys)


_WRITERS: dict[str, Callable[[VectorSpace, Path], int]] = {
    "text": partial(_write_word2vec, binary=False),
    "binary": partial(_write_word2vec, binary=True),
    "gensim": _write_gensim,
    "spacy": write_pipeline,
}
