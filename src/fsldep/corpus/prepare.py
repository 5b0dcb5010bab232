"""Parse a corpus once into a store in the cache, and find that store again by its fingerprint."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from fsldep.core.locations import cache_key
from fsldep.core.progress import show_progress
from fsldep.core.sentence import Sentences
from fsldep.core.text import TEXT_RULES
from fsldep.corpus import readers
from fsldep.corpus.formats.recognition import TABLES
from fsldep.corpus.readers import Piece, Reader
from fsldep.corpus.sources import HubDataset, Source, list_sources
from fsldep.corpus.store import (
    FORMAT,
    Store,
    Writer,
    is_store,
    read_text_rules,
    store_folder,
    work_folder,
)
from fsldep.corpus.workers import run_jobs, run_on_cluster
from fsldep.errors import FsldepError
from fsldep.parsing.interface import Parser, find_parser
from fsldep.parsing.languages import list_stop_words

log = logging.getLogger(__name__)

_UNSPACED_LANGUAGES = ("zh", "ja", "th", "bo")  # those of spaCy's without spaces between words

Key = list[object]  # what decides a store's content, other than the text rules, as JSON values


def prepare(
    corpus: Path | HubDataset,
    reader: Reader,
    *,
    format: str,
    parser: str,
    language: str,
    workers: int | None,
    max_tokens: int | None = None,
    gpus: int = 0,
    scheduler: str | None = None,
    approve: Callable[[str], None] = lambda fingerprint: None,
    prefer: str = "",
) -> Store:
    """Return a corpus's store, which is made or finished now if the cache lacks it.

    A store in the cache that older text rules read is left as it is, and a new one is made beside
    it. Only `approve` and `prefer` can choose the older one. `DataSettings` explains the arguments
    that are not listed here.

    Args:
        corpus: A file, a folder of files or a data set. A store's folder is opened as it is.
        reader: How its files are read.
        approve: Raises FsldepError to refuse a fingerprint, before any parsing. The corpus's other
            fingerprints are then tried, so that a resumed run gets the store that it began with.
        prefer: The fingerprint of a store to take if it is of this corpus and is in the cache,
            such as the store that trained a space.
    """
    if isinstance(corpus, Path) and is_store(corpus):
        return _shorten(Store(corpus).verified(), max_tokens, approve, prefer)
    sources = list_sources(corpus, format, reader)
    text_parser = find_parser(parser, gpu=gpus > 0)
    is_parsed = all(source.format == "conllu" for source in sources)
    identity = None if is_parsed else text_parser.identity()
    if identity and len({language, text_parser.language()} - {"xx"}) > 1:
        log.warning(
            "data.language is %s, but data.parser is for %s.", language, text_parser.language()
        )

    def parse_remaining(writer: Writer) -> Iterator[Sentences]:
        ordered = sources
        if not max_tokens:  # so all files will be read, and their faults should be found early
            ordered = sorted(sources, key=lambda source: source.format != "conllu")
            if isinstance(corpus, Path) and not writer.parts:
                _check_raw_text(sources, reader)
        style = {"unit": " tokens", "unit_scale": True, "mininterval": 1}
        with show_progress(
            desc="Preparing", total=max_tokens, initial=writer.token_count, **style
        ) as bar:
            pieces = islice(_cut_into_pieces(ordered, reader, bar), writer.parts, None)
            jobs = (partial(_parse_piece, piece, text_parser, identity) for piece in pieces)
            parts = run_on_cluster(jobs, scheduler) if scheduler else run_jobs(jobs, workers, gpus)
            with closing(parts):
                for part in parts:
                    yield part
                    bar.update(writer.token_count - bar.n)

    keys = _make_keys(sources, reader, text_parser.name, identity, language, max_tokens)
    return _open_or_write(
        _choose_fingerprint(keys, TEXT_RULES, approve, prefer),
        parse_remaining,
        keys=keys,
        name=str(corpus),
        max_tokens=max_tokens,
        parser=text_parser.name,
        language=language,
        text_rules=TEXT_RULES,
    )


def _shorten(
    whole: Store, max_tokens: int | None, approve: Callable[[str], None], prefer: str
) -> Store:
    """Return a store of another store's first sentences, or that store if it is short enough."""
    if not max_tokens or max_tokens >= whole.token_count:
        return whole

    def copy_remaining(writer: Writer) -> Iterable[Sentences]:
        return (shard.first(len(shard)) for shard in whole.shards[writer.parts :])

    text_rules = read_text_rules(whole.folder)
    keys: list[Key] = [[whole.fingerprint, max_tokens]]
    return _open_or_write(
        _choose_fingerprint(keys, text_rules, approve, prefer),
        copy_remaining,
        keys=keys,
        name=str(whole.folder),
        max_tokens=max_tokens,
        parser=whole.parser,
        language=whole.language,
        text_rules=text_rules,
    )


def _make_keys(
    sources: Sequence[Source],
    reader: Reader,
    parser: str,
    identity: str | None,
    language: str,
    max_tokens: int | None,
) -> list[Key]:
    """Make a corpus's key, and then the key that the first release gave it, which may be the same.

    Released stores are found by these, so they must never change. For a change in how text is
    read, raise TEXT_RULES.
    """
    formats = {source.format for source in sources}
    files = [(source.checksum(), source.format) for source in sources]
    parsing = [identity, reader.min_words] if identity else None
    first_key: Key = [FORMAT, files, reader.encoding, parser, parsing, language]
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
    if reader.sheet and "excel" in formats:
        return [[*key, reader.sheet]]
    return [key, first_key]


def _choose_fingerprint(
    keys: Sequence[Key], text_rules: int | None, approve: Callable[[str], None], prefer: str
) -> str:
    """Choose which of a corpus's stores to open, or under which fingerprint to make one.

    A corpus's first store is named by its key alone. A store is never replaced, since spaces and
    checkpoints refer to it. So if that one was read by other rules, the next is named by the key
    and the rules' version.

    Args:
        keys: The corpus's key, and then any that earlier releases gave it.
        text_rules: The version of the rules that the store should have been read by.
        approve: As in `prepare`.
        prefer: As in `prepare`.
    """

    def is_cached(fingerprint: str) -> bool:
        return is_store(store_folder(fingerprint))

    plain, versioned = cache_key(keys[0]), _name_with_rules(keys[0], text_rules)
    is_outdated = is_cached(plain) and read_text_rules(store_folder(plain)) != text_rules
    current = versioned if is_outdated or is_cached(versioned) else plain

    # A store under an earlier name can be opened, but cannot be made again.
    candidates = [current, plain, versioned, *filter(is_cached, _list_earlier_names(keys))]
    if prefer in candidates and is_cached(prefer):
        candidates.insert(0, prefer)
    chosen = _find_approved(candidates, approve)

    if is_cached(chosen) and read_text_rules(store_folder(chosen)) != text_rules:
        log.info("Keeping to the store that was trained on, which older text rules may have read")
    elif is_outdated and not is_cached(chosen):
        log.info(
            "The store in %s may have been read by older text rules, so the corpus is prepared "
            "again. That store is kept for the runs and spaces that were trained on it.",
            store_folder(plain),
        )
    return chosen


def _name_with_rules(key: Key, text_rules: int | None) -> str:
    return cache_key([*key, "text rules", text_rules])


def _list_earlier_names(keys: Sequence[Key]) -> list[str]:
    """List the fingerprints that a corpus's stores may have got under older text rules."""
    versioned = [_name_with_rules(keys[0], version) for version in range(1, TEXT_RULES)]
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


def _open_or_write(
    fingerprint: str,
    make_parts: Callable[[Writer], Iterable[Sentences]],
    *,
    keys: Sequence[Key],
    name: str,
    max_tokens: int | None,
    parser: str,
    language: str,
    text_rules: int | None,
) -> Store:
    """Open the store with a fingerprint, and write it first if the cache lacks it.

    `make_parts` yields the parts that a writer still lacks, and `name` is the corpus's in the log.
    """
    folder = store_folder(fingerprint)
    with _lock(folder):
        if is_store(folder):
            log.info("Reusing the prepared corpus in %s", folder)
            shutil.rmtree(work_folder(folder), ignore_errors=True)
            return Store(folder).verified()
        stop_words = list_stop_words(language)  # which refuses an unknown language before parsing
        log.info("Preparing %s into %s", name, folder)
        writer = Writer(folder, max_tokens, plan=[readers.PIECE_CHARACTERS, text_rules])
        if writer.parts:
            log.info(f"Going on after {writer.parts:,} part(s), {writer.token_count:,} tokens")
        if not writer.full:
            for part in make_parts(writer):
                writer.add(part)
                if writer.full:
                    break
        return writer.finish(
            fingerprint=fingerprint,
            earlier=_list_earlier_names(keys),
            parser=parser,
            language=language,
            stop_words=stop_words,
            text_rules=text_rules,
        )


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """Keep other jobs from preparing the same store, after waiting for any that is doing so."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another job that is preparing the same corpus")
        held = lock.acquire()
    with held:
        yield


def _check_raw_text(sources: Sequence[Source], reader: Reader) -> None:
    """Read the unparsed files through, to find a bad byte or line before any parsing.

    Mending a file later would make a new corpus, all of which would be parsed again.
    """
    unparsed = [source for source in sources if source.format != "conllu"]
    for source in show_progress(unparsed, "Checking", unit=" files", delay=2, leave=False):
        for _ in reader.pieces(source.fetch(), source.format):
            pass


def _cut_into_pieces(sources: Sequence[Source], reader: Reader, bar: tqdm) -> Iterator[Piece]:
    """Yield the pieces of each file in turn, and show the file's number on the progress bar."""
    for number, source in enumerate(sources, 1):
        bar.set_postfix_str(f"file {number} of {len(sources)}", refresh=False)
        yield from reader.pieces(source.fetch(), source.format)


def _parse_piece(piece: Piece, parser: Parser, identity: str | None) -> Sentences:
    """Read a piece in a worker, and parse it unless it is parsed already."""
    content = piece()
    if isinstance(content, Sentences):
        return content
    if parser.identity() != identity:
        raise FsldepError(f"A worker has the parser {parser.identity()}, not {identity}.")
    return parser.parse_text(content)
