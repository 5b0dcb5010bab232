"""Put inferred vectors into a space."""

import dataclasses
import logging
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from fsldep.core.vocabulary import UNKNOWN
from fsldep.errors import FsldepError
from fsldep.inference.result import Result
from fsldep.space import VectorSpace

log = logging.getLogger(__name__)

AnySpace = TypeVar("AnySpace", bound=VectorSpace)


def extend_space(space: AnySpace, results: Iterable[Result], *, replace: bool) -> AnySpace:
    """Copy a space and add each new word that got a vector.

    Known words keep their vectors, unless `replace` is set. The copy keeps any correction that the
    words have had, for the words that are inferred in it later.
    """
    placed: dict[str, Result] = {}
    for each in results:
        if each.space.fingerprint != space.fingerprint:
            raise FsldepError(f"{each.word!r} was inferred in another space.")
        if each.vector is not None:
            placed.setdefault(space.vocabulary.normalise(each.word), each)
    correction = next((each.correction for each in placed.values() if each.correction), None)
    rows = space.vocabulary.ids(placed)
    known = {word: int(row) for word, row in zip(placed, rows, strict=True) if row != UNKNOWN}
    done = set(known)  # the words that need no new row
    if replace:
        space, done = _replace_vectors(space, {word: placed[word] for word in known}, known)
    elif known:
        log.warning(
            f"{len(done):,} word(s), such as {next(iter(known))!r}, are known already and keep "
            "their vectors. To give them the new ones, set replace (--replace)."
        )
    new = {word: each for word, each in placed.items() if word not in done}
    if correction and (new or replace):
        space = dataclasses.replace(space, correction=correction)
    if not new:
        return space
    counts = [max(1, len(each.sentences)) for each in new.values()]
    space = space.with_words(list(new), np.array([each.vector for each in new.values()]), counts)
    # Where letter case counts, a word that was met at a sentence's start is found within one too.
    keys, aliases = space.vocabulary.keys, dict(space.vocabulary.aliases)
    for word in new:
        if word.lower() not in keys:
            aliases.setdefault(word.lower(), keys[word])
    return _change_vocabulary(space, aliases=aliases)


def _replace_vectors(
    space: AnySpace, results: dict[str, Result], rows: dict[str, int]
) -> tuple[AnySpace, set[str]]:
    """Overwrite known words' vectors. Returns the new space, and the words that kept their rows.

    Where other words share a word's row, they keep it, and the word is left without one.
    """
    if not results:
        return space, set()
    vectors, words = np.array(space.vectors), list(space.words)
    aliases = dict(space.vocabulary.aliases)
    done = set()
    sharers: dict[int, list[str]] = {row: [words[row]] for row in rows.values()}
    for key, row in aliases.items():
        sharers.get(row, []).append(key)
    for word, row in rows.items():
        others = [key for key in sharers[row] if key.lower() != word.lower()]
        if not others:
            vectors[row] = results[word].vector
            done.add(word)
            continue
        for key in sharers[row]:
            aliases.pop(key, None)
        words[row], sharers[row] = others[0], others
        aliases |= dict.fromkeys(others[1:], row)
    space = dataclasses.replace(space, vectors=vectors)
    return _change_vocabulary(space, words=words, aliases=aliases), done


def _change_vocabulary(space: AnySpace, **changes: Any) -> AnySpace:
    return dataclasses.replace(space, vocabulary=dataclasses.replace(space.vocabulary, **changes))
