"""Read a corpus once into a store in the cache, with or without parses, and find it again."""

import logging
import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from filelock import FileLock, Timeout

from fsldep.core.locations import cache_key
from fsldep.core.progress import Forecast, show_progress
from fsldep.core.sentence import Sentences
from fsldep.core.text import TEXT_RULES
from fsldep.corpus import readers
from fsldep.corpus.fingerprints import (
    Key,
    choose_fingerprint,
    list_earlier_names,
    list_fingerprints,
    make_keys,
)
from fsldep.corpus.readers import Piece, Reader
from fsldep.corpus.sources import PARSED_FORMATS, HubDataset, Source, list_sources
from fsldep.corpus.store import Store, Writer, is_store, read_text_rules, store_folder, work_folder
from fsldep.corpus.workers import Workers
from fsldep.errors import FsldepError
from fsldep.parsing.interface import Parser, advise_on_speed, find_parser, keep_usable_gpus
from fsldep.parsing.languages import list_stop_words

log = logging.getLogger(__name__)

_SMALL_BYTES = 30_000_000  # of raw text, which is tokenised before other processes would be of help
_PIECE_TOKENS = 40_000  # of a store that one worker parses at a time


class _About(NamedTuple):
    """What a store's manifest says, besides what its content and its language decide."""

    fingerprint: str
    earlier: list[str]  # the fingerprints that older text rules gave the same corpus
    parser: str
    language: str
    text_rules: int | None
    parsed: bool

    @classmethod
    def of(cls, store: Store) -> Self:
        earlier = sorted(store.fingerprints - {store.fingerprint})
        rules = read_text_rules(store.folder)
        return cls(store.fingerprint, earlier, store.parser, store.language, rules, store.is_parsed)


class _Reading(NamedTuple):
    """How a corpus's files become the parts of its store."""

    sources: Sequence[Source]
    reader: Reader
    parser: Parser
    identity: str | None  # the parser's, or None if no file needs it
    parse: bool  # whether raw text is parsed, or only cut into tokens and sentences
    is_local: bool  # whether the files are on this machine already

    def read_remaining(self, workers: Workers, writer: Writer) -> Iterator[Sentences]:
        """Yield the parts that a writer still lacks."""
        sources, max_tokens, piece_count = self.sources, writer.max_tokens, math.inf
        if self.parse and not max_tokens:  # all files will be read, so find their faults early
            sources = sorted(sources, key=lambda source: source.format != "conllu")
            if self.is_local:
                piece_count = _check_raw_text(sources, self.reader)
        files_done = 0

        def cut_pieces() -> Iterator[Piece]:
            nonlocal files_done
            for source in sources:
                yield from self.reader.pieces(source.fetch(), source.format)
                files_done += 1

        def measure_share() -> float:
            if math.isfinite(piece_count):
                return writer.parts / piece_count
            return max(files_done / len(sources), writer.token_count / (max_tokens or math.inf))

        read = partial(_read_piece, parser=self.parser, identity=self.identity, parse=self.parse)
        jobs = (partial(read, piece) for piece in islice(cut_pieces(), writer.parts, None))
        advice = advise_on_speed(self.parser) if self._runs_parser else ""
        workers = self._trim_workers(workers)
        return _run_with_progress(jobs, workers, writer, max_tokens, measure_share, advice)

    @property
    def _runs_parser(self) -> bool:
        return self.parse and self.identity is not None

    def _trim_workers(self, workers: Workers) -> Workers:
        """Leave out the GPUs if nothing is parsed, and further processes for a small job."""
        if not self._runs_parser:
            workers = workers._replace(gpus=())
        if self.parse or not self.is_local:
            return workers
        is_small = sum(each.fetch().stat().st_size for each in self.sources) < _SMALL_BYTES
        return workers._replace(processes=workers.processes or 1) if is_small else workers


def prepare(
    corpus: Path | HubDataset,
    reader: Reader,
    *,
    format: str,
    parser: str,
    language: str,
    workers: Workers,
    max_tokens: int | None = None,
    parse: bool = True,
    approve: Callable[[str], None] = lambda fingerprint: None,
    prefer: str = "",
    listed: Sequence[Source] = (),
) -> Store:
    """Return a corpus's store, which is made or finished now if the cache lacks it.

    A store in the cache that older text rules read is left as it is, and a new one is made beside
    it. Only `approve` and `prefer` can choose the older one, or one that lacks the parses that are
    wanted. `DataSettings` explains the arguments that are not listed here.

    Args:
        corpus: A file, a folder of files or a data set. A store's folder is opened as it is.
        reader: How its files are read.
        workers: Where they are parsed.
        parse: Whether parses are wanted. If not, raw text is only cut into tokens and sentences.
        approve: Raises FsldepError to refuse a fingerprint, before any parsing. The corpus's other
            fingerprints are then tried, so that a resumed run gets the store that it began with.
        prefer: The fingerprint of a store to take if it is of this corpus, and is in the cache or
            can be made again, such as the store that trained a space.
        listed: What `list_sources` gives for the corpus, if that has been called already.
    """
    if isinstance(corpus, Path) and is_store(corpus):
        return _shorten(Store(corpus).verified(), max_tokens, approve, prefer)
    sources = listed or list_sources(corpus, format, reader)
    text_parser = find_parser(parser, gpu=bool(workers.gpus))
    formats = {source.format for source in sources}
    identity = None if formats == {"conllu"} else text_parser.identity()
    if identity and len({language, text_parser.language()} - {"xx"}) > 1:
        log.warning(
            "data.language is %s, but data.parser is for %s.", language, text_parser.language()
        )

    keys = make_keys(sources, reader, text_parser, identity, language, max_tokens)
    unparsed_keys: list[Key] = [[*keys[0], "unparsed"]]
    parsed = list_fingerprints(keys, TEXT_RULES)
    unparsed = [] if formats & PARSED_FORMATS else list_fingerprints(unparsed_keys, TEXT_RULES)
    wants_parses = prefer in parsed or (parse and prefer not in unparsed)
    candidates = parsed + unparsed if wants_parses else unparsed + parsed
    fingerprint = choose_fingerprint(candidates, TEXT_RULES, approve, prefer)
    is_parsed = fingerprint in parsed

    reading = _Reading(sources, reader, text_parser, identity, is_parsed, isinstance(corpus, Path))
    earlier = list_earlier_names(keys if is_parsed else unparsed_keys)
    about = _About(fingerprint, earlier, text_parser.name, language, TEXT_RULES, is_parsed)
    make_parts = partial(reading.read_remaining, workers)
    store = _open_or_write(fingerprint, make_parts, about, str(corpus), max_tokens)
    store.fingerprints |= {*candidates}  # so a space from either kind of store knows its text
    return store


def add_parses(store: Store, parser: str, workers: Workers) -> Store:
    """Return a store with parses: this one if it has them, or else a parsed copy in the cache.

    The copy has the same tokens, sentences and fingerprint. So it is still the corpus of the spaces
    that were trained on the original, and their held-out sentences are found in it.
    """
    if store.is_parsed:
        return store
    # The GPUs may have been chosen for another parser.
    workers = workers._replace(gpus=keep_usable_gpus(find_parser(parser), workers.gpus))
    text_parser = find_parser(parser, gpu=bool(workers.gpus))
    identity, total = text_parser.identity(), store.token_count

    def parse_remaining(writer: Writer) -> Iterator[Sentences]:
        read = partial(_parse_tokens, parser=text_parser, identity=identity)
        jobs = (partial(read, piece) for piece in islice(_cut_store(store), writer.parts, None))
        return _run_with_progress(jobs, workers, writer, total, lambda: writer.token_count / total)

    about = _About.of(store)._replace(parser=text_parser.name, parsed=True)
    name = cache_key([store.fingerprint, "parsed by", identity])
    copy = _open_or_write(name, parse_remaining, about, f"the parses of {store.folder}", None)
    copy.fingerprints |= store.fingerprints
    return copy


def _shorten(
    whole: Store, max_tokens: int | None, approve: Callable[[str], None], prefer: str
) -> Store:
    """Return a store of another store's first sentences, or that store if it is short enough."""
    if not max_tokens or max_tokens >= whole.token_count:
        return whole

    def copy_remaining(writer: Writer) -> Iterable[Sentences]:
        return (shard.first(len(shard)) for shard in whole.shards[writer.parts :])

    about = _About.of(whole)
    keys: list[Key] = [[whole.fingerprint, max_tokens]]
    candidates = list_fingerprints(keys, about.text_rules)
    fingerprint = choose_fingerprint(candidates, about.text_rules, approve, prefer)
    about = about._replace(fingerprint=fingerprint, earlier=list_earlier_names(keys))
    return _open_or_write(fingerprint, copy_remaining, about, str(whole.folder), max_tokens)


def _open_or_write(
    name: str,
    make_parts: Callable[[Writer], Iterable[Sentences]],
    about: _About,
    source: str,
    max_tokens: int | None,
) -> Store:
    """Open the store with a name in the cache, and write it first if it is not there.

    `make_parts` yields the parts that a writer still lacks. `source` is the corpus's name in logs.
    """
    folder = store_folder(name)
    with _lock(folder):
        if is_store(folder):
            log.info("Reusing the prepared corpus in %s", folder)
            shutil.rmtree(work_folder(folder), ignore_errors=True)
            return Store(folder).verified()
        stop_words = list_stop_words(about.language)  # which refuses an unknown one before parsing
        log.info(
            "Preparing %s into %s%s", source, folder, "" if about.parsed else ", with no parse"
        )
        writer = Writer(folder, max_tokens, plan=[readers.PIECE_CHARACTERS, about.text_rules])
        if writer.parts:
            log.info(f"Going on after {writer.parts:,} part(s), {writer.token_count:,} tokens")
        if not writer.full:
            for part in make_parts(writer):
                writer.add(part)
                if writer.full:
                    break
        return writer.finish(stop_words=stop_words, **about._asdict())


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


def _run_with_progress(
    jobs: Iterable[Callable[[], Sentences]],
    workers: Workers,
    writer: Writer,
    tokens: int | None,
    measure_share: Callable[[], float],
    advice: str = "",
) -> Iterator[Sentences]:
    """Yield the jobs' parts for a writer, and show how many of all `tokens` it has got.

    `measure_share` gives the share of the work that is done, or 0 if that is not known.
    """
    forecast = Forecast("Preparing the corpus", advice)
    style = {"unit": " tokens", "unit_scale": True, "mininterval": 1}
    with (
        show_progress(desc="Preparing", total=tokens, initial=writer.token_count, **style) as bar,
        closing(workers.run(jobs)) as parts,
    ):
        for part in parts:
            yield part
            share = measure_share()
            bar.set_postfix_str(f"{share:.0%} done" if share else "", refresh=False)
            bar.update(writer.token_count - bar.n)
            forecast.update(share)


def _check_raw_text(sources: Sequence[Source], reader: Reader) -> float:
    """Read the unparsed files through, to find a bad byte or line before any parsing.

    Mending a file later would make a new corpus, all of which would be parsed again. Returns the
    number of the corpus's pieces, or infinity if not all its files were read.
    """
    unparsed = [source for source in sources if source.format != "conllu"]
    shown = show_progress(unparsed, "Checking", unit=" files", delay=2, leave=False)
    count = sum(1 for source in shown for _ in reader.pieces(source.fetch(), source.format))
    return count if len(unparsed) == len(sources) else math.inf


def _cut_store(store: Store) -> Iterator[Sentences]:
    """Cut a store into pieces, each of which lists only its own words."""
    for shard in store.shards:
        cuts = shard.starts.searchsorted(np.arange(_PIECE_TOKENS, len(shard.tokens), _PIECE_TOKENS))
        for indices in filter(len, np.split(np.arange(len(shard)), cuts)):
            yield shard.take(indices).first(len(indices))


def _read_piece(piece: Piece, parser: Parser, identity: str | None, parse: bool) -> Sentences:
    """Read a piece in a worker. Raw text is parsed, or else only cut into tokens and sentences."""
    content = piece()
    if isinstance(content, Sentences):
        return content
    _check_identity(parser, identity)
    return parser.parse_text(content) if parse else parser.split_text(content)


def _parse_tokens(piece: Sentences, parser: Parser, identity: str) -> Sentences:
    _check_identity(parser, identity)
    return parser.parse_tokens([sentence.words for sentence in piece])


def _check_identity(parser: Parser, identity: str | None) -> None:
    if parser.identity() != identity:
        raise FsldepError(f"A worker has the parser {parser.identity()}, not {identity}.")
