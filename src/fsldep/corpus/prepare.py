"""Prepare a corpus once, and find it again by its fingerprint."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tqdm import tqdm

from fsldep.core.sentence import Sentences
from fsldep.corpus import readers, store
from fsldep.corpus.folders import SET_PATH
from fsldep.corpus.formats.recognition import FORMATS, TABLES
from fsldep.corpus.hub import HubDataset
from fsldep.corpus.locations import cache_folder, cache_key
from fsldep.corpus.readers import Piece, Reader
from fsldep.corpus.sources import Source, local_files, local_sources
from fsldep.corpus.store import Store, is_store
from fsldep.corpus.workers import run_jobs, run_on_cluster
from fsldep.corpus.writer import Writer, unfinished
from fsldep.errors import FsldepError, check_choice
from fsldep.parsing.interface import Parser, find_parser
from fsldep.parsing.languages import stop_words

log = logging.getLogger(__name__)

_UNSPACED = ("zh", "ja", "th", "bo")  # of spaCy's languages, those without spaces between words


def store_folder(fingerprint: str) -> Path:
    return cache_folder() / "corpora" / fingerprint


def sources_of(corpus: Path | HubDataset, format: str, reader: Reader, remedy: str) -> list[Source]:
    if isinstance(corpus, HubDataset):
        return corpus.sources(check_choice("data.format", format, ["auto", *FORMATS]))
    return local_sources(local_files(corpus, format, reader, remedy))


def read_corpus(
    corpus: Path | HubDataset, reader: Reader, format: str = "auto", remedy: str = SET_PATH
) -> Iterator[Any]:
    """A whole corpus's paragraphs, or its sentences where it is parsed already."""
    if isinstance(corpus, Path) and is_store(corpus):
        yield from chain.from_iterable(Store(corpus).shards)
        return
    for source in sources_of(corpus, format, reader, remedy):
        for piece in reader.pieces(source.fetch(), source.format):
            yield from piece()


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
) -> Store:
    """The store for a corpus, made or finished now if the cache lacks it.

    `approve` may refuse a fingerprint before any parsing.
    """
    if isinstance(corpus, Path) and is_store(corpus):
        return _first_part(Store(corpus).verified(), max_tokens)
    sources = sources_of(corpus, format, reader, SET_PATH)
    formats, parse = {source.format for source in sources}, find_parser(parser, gpu=gpus > 0)
    identity = parse.identity() if formats != {"conllu"} else None
    if identity and len({language, parse.language()} - {"xx"}) > 1:
        log.warning("data.language is %s, but data.parser is for %s.", language, parse.language())
    files = [(source.checksum(), source.format) for source in sources]
    parsing = identity and [identity, reader.min_words]
    key = [store.FORMAT, files, reader.encoding, parse.name, parsing, language]
    options = [reader.column if formats & {*TABLES} else None, reader.replace, max_tokens]
    key += options if any(options) else []  # so that stores made without them keep their names
    key += ["unescaped"] if "wikiextractor" in formats else []  # older stores of these hold &amp;
    key += [reader.column] if "wikiextractor" in formats and reader.column != Reader.column else []
    key += ["unspaced"] if reader.min_words > 1 and language in _UNSPACED else []  # they lost lines

    def parts(writer: Writer) -> Iterator[Sentences]:
        # Parsed files go first, so that a broken line is found before the slow work.
        ordered = sources if max_tokens else sorted(sources, key=lambda s: s.format != "conllu")
        if isinstance(corpus, Path) and not (writer.parts or max_tokens):
            _read_through(reader, [source for source in sources if source.format != "conllu"])
        shown = {"unit": " tokens", "unit_scale": True, "mininterval": 1}
        with tqdm(desc="Preparing", total=max_tokens, initial=writer.token_count, **shown) as bar:

            def pieces() -> Iterator[Piece]:
                for index, source in enumerate(ordered, 1):
                    bar.set_postfix_str(f"file {index} of {len(sources)}", refresh=False)
                    yield from reader.pieces(source.fetch(), source.format)

            left = islice(pieces(), writer.parts, None)
            jobs = (partial(_parsed, piece, parse, identity) for piece in left)
            done = run_on_cluster(jobs, scheduler) if scheduler else run_jobs(jobs, workers, gpus)
            with closing(done):
                for part in done:
                    yield part
                    bar.update(writer.token_count - bar.n)

    approve(cache_key(key))
    return _made(key, corpus, parts, max_tokens, parse.name, language)


def _read_through(reader: Reader, sources: list[Source]) -> None:
    """Find a bad byte or line now. Mending it later makes a new corpus, to be parsed anew."""
    for source in tqdm(sources, "Checking", unit=" files", delay=2, leave=False):
        for _ in reader.pieces(source.fetch(), source.format):
            pass


def _parsed(piece: Piece, parser: Parser, identity: str | None) -> Sentences:
    content = piece()
    if isinstance(content, Sentences):
        return content
    if parser.identity() != identity:
        raise FsldepError(f"A worker has the parser {parser.identity()}, not {identity}.")
    return parser.parse_text(content)


def _first_part(given: Store, max_tokens: int | None) -> Store:
    if not max_tokens or max_tokens >= given.token_count:
        return given
    key = [given.fingerprint, max_tokens]

    def parts(writer: Writer) -> Iterable[Sentences]:
        return (shard.first(len(shard)) for shard in given.shards[writer.parts :])

    return _made(key, given.folder, parts, max_tokens, given.parser, given.language)


def _made(
    key: list[Any],
    name: object,
    parts: Callable[[Writer], Iterable[Sentences]],
    max_tokens: int | None,
    parser: str,
    language: str,
) -> Store:
    """`parts` gives those that a writer still lacks."""
    folder = store_folder(fingerprint := cache_key(key))
    with _locked(folder):
        if is_store(folder):
            log.info("Reusing the prepared corpus in %s", folder)
            shutil.rmtree(unfinished(folder), ignore_errors=True)
            return Store(folder).verified()
        about = {"parser": parser, "language": language, "stop_words": stop_words(language)}
        log.info("Preparing %s into %s", name, folder)
        writer = Writer(folder, max_tokens, plan=readers.PIECE_CHARACTERS)
        if writer.parts:
            log.info(f"Going on after {writer.parts:,} part(s), {writer.token_count:,} tokens")
        for part in () if writer.full else parts(writer):
            writer.add(part)
            if writer.full:
                break
        return writer.finish(fingerprint=fingerprint, **about)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another job that is preparing the same corpus")
        held = lock.acquire()
    with held:
        yield
