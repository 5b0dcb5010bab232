"""Name the stores that a corpus can have in the cache, and choose among them."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from fsldep.core.locations import cache_key
from fsldep.core.text import TEXT_RULES
from fsldep.corpus.formats.recognition import TABLES
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import Source
from fsldep.corpus.store import FORMAT, is_store, read_text_rules, store_folder
from fsldep.errors import FsldepError
from fsldep.parsing.interface import Parser
from fsldep.parsing.neural.parser import TransitionParser

log = logging.getLogger(__name__)

_UNSPACED_LANGUAGES = ("zh", "ja", "th", "bo")  # those of spaCy's without spaces between words

Key = list[object]  # what decides a store's content, other than the text rules, as JSON values


def make_keys(
    sources: Sequence[Source],
    reader: Reader,
    parser: Parser,
    identity: str | None,
    language: str,
    max_tokens: int | None,
) -> list[Key]:
    """Make a corpus's key, and then those that earlier releases gave it, which may be the same.

    Released stores are found by these, so they must never change. For a change in how text is
    read, raise TEXT_RULES.
    """
    formats = {source.format for source in sources}
    files = [(source.checksum(), source.format) for source in sources]
    parsing = [identity, reader.min_words] if identity else None
    first_key: Key = [FORMAT, files, reader.encoding, parser.name, parsing, language]
    options = [reader.column if formats & {*TABLES} else None, reader.replace, max_tokens]
    if any(options):
        first_key += options
    if "wikiextractor" in formats:
        first_key.append("unescaped")

    key = first_key.copy()
    if "wikiextractor" in formats and reader.column != Reader.column:
        key.append(reader.column)
    if reader.min_words > 1 and language in _UNSPACED_LANGUAGES:
        key.append("unspaced")
    keys = [[*key, reader.sheet]] if reader.sheet and "excel" in formats else [key, first_key]
    if identity and isinstance(parser, TransitionParser):
        keys.insert(0, [*keys[0], "long sentences cut"])
    return keys


def is_cached(fingerprint: str) -> bool:
    """Whether the cache has a finished store with this fingerprint."""
    return is_store(store_folder(fingerprint))


def list_fingerprints(keys: Sequence[Key], text_rules: int | None) -> list[str]:
    """List the fingerprints under which a store may be opened or made, the current one first.

    A corpus's first store is named by its key alone. A store is never replaced, since spaces and
    checkpoints refer to it. So if that one was read by other rules, the next is named by the key
    and the rules' version.

    Args:
        keys: The corpus's key, and then any that earlier releases gave it.
        text_rules: The version of the rules that the store should have been read by.
    """
    plain, versioned = cache_key(keys[0]), _name_with_rules(keys[0], text_rules)
    current = versioned if _is_outdated(plain, text_rules) or is_cached(versioned) else plain
    # A store under an earlier name can be opened, but cannot be made again.
    return [current, plain, versioned, *filter(is_cached, list_earlier_names(keys))]


def choose_fingerprint(
    candidates: list[str], text_rules: int | None, approve: Callable[[str], None], prefer: str
) -> str:
    """Choose the first candidate that is approved. `prepare` explains `approve` and `prefer`."""
    if prefer in candidates and is_cached(prefer):
        candidates = [prefer, *candidates]
    chosen = _find_approved(candidates, approve)
    outdated = [each for each in candidates if _is_outdated(each, text_rules)]
    if chosen in outdated:
        log.info("Keeping to the store that was trained on, which older text rules may have read")
    elif outdated and not is_cached(chosen):
        log.info(
            "The store in %s may have been read by older text rules, so the corpus is prepared "
            "again. That store is kept for the runs and spaces that were trained on it.",
            store_folder(outdated[0]),
        )
    return chosen


def _is_outdated(fingerprint: str, text_rules: int | None) -> bool:
    return is_cached(fingerprint) and read_text_rules(store_folder(fingerprint)) != text_rules


def _name_with_rules(key: Key, text_rules: int | None) -> str:
    return cache_key([*key, "text rules", text_rules])


def list_earlier_names(keys: Sequence[Key]) -> list[str]:
    """List the fingerprints that a corpus's stores may have got under older text rules."""
    versioned = [_name_with_rules(key, rules) for key in keys for rules in range(1, TEXT_RULES + 1)]
    return [*versioned, *map(cache_key, keys)]


def _find_approved(fingerprints: Sequence[str], approve: Callable[[str], None]) -> str:
    """Return the first fingerprint that is approved. If none is, raise the first one's refusal."""
    try:
        approve(fingerprints[0])
    except FsldepError:
        for other in fingerprints[1:]:
            with suppress(FsldepError):
                approve(other)
                return other
        raise
    return fingerprints[0]
