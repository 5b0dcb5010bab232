"""Parse the texts that hold uses, and make each use one token of its parse.

Such a token is spelled as its word is, which is how `Contexts.build` knows it.
"""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, islice

import numpy as np
from filelock import FileLock

from fsldep.core.locations import cache_folder, cache_key
from fsldep.core.progress import track_parts
from fsldep.core.sentence import MAX_SENTENCE_TOKENS, Sentence, Sentences
from fsldep.core.text import fold_text
from fsldep.corpus.workers import Workers
from fsldep.errors import FsldepError
from fsldep.parsing.interface import Parser, find_parser, keep_usable_gpus, split_paragraphs
from fsldep.uses.finding import Use

_JOB_TEXTS = 4000  # that one worker parses at a time

Run = tuple[int, int]  # a use's first token, and the token after its last


def parse_texts(
    parser: Parser, texts: Sequence[str], *, tokenised: bool = False
) -> list[list[Sentence]]:
    """Parse each text into its sentences. A `tokenised` text keeps its tokens, and is not split."""
    if tokenised:
        chunks = [_split_tokens(text) for text in texts]
        sentences = iter(parser.parse_tokens([chunk for own in chunks for chunk in own]))
        return [list(islice(sentences, len(own))) for own in chunks]
    paragraphs = [split_paragraphs(text) for text in texts]
    parsed = iter(parser.parse_each([paragraph for own in paragraphs for paragraph in own]))
    return [[each for _ in own for each in next(parsed)] for own in paragraphs]


def _split_tokens(text: str) -> list[list[str]]:
    """Give a text's tokens as one list, or as several if they are too many for one sentence."""
    tokens = text.split()
    starts = range(0, len(tokens), MAX_SENTENCE_TOKENS)
    return [tokens[start : start + MAX_SENTENCE_TOKENS] for start in starts]


def mark_uses(sentences: Sequence[Sentence], uses: Sequence[Use], word: str) -> list[Sentence]:
    """Keep the sentences of a text that hold a use, and make each use one token in them.

    All the tokens that a use touches are merged. If the parser ended a sentence within a phrase,
    the two sentences are joined.

    Args:
        sentences: The parses of the whole text.
        uses: Some uses in that text, in order.
        word: The spelling of the new tokens. One that differs only in letter case stays as it is.
    """
    starts = list(accumulate((len(each.words) for each in sentences), initial=0))
    stretches: list[tuple[int, int, list[Run]]] = []  # of sentences, each with the runs in it
    for run in _find_runs([token for each in sentences for token in each.words], uses):
        first, end = bisect_right(starts, run[0]) - 1, bisect_left(starts, run[1])
        runs: list[Run] = []
        if stretches and first < stretches[-1][1]:
            first, _, runs = stretches.pop()
        runs.append((run[0] - starts[first], run[1] - starts[first]))
        stretches.append((first, end, runs))
    return [
        _merge_runs(join_sentences(sentences[first:end]), runs, word)
        for first, end, runs in stretches
    ]


def _find_runs(tokens: Sequence[str], uses: Sequence[Use]) -> list[Run]:
    """Find the tokens that each use touches, by counting characters in both.

    A parse has the same characters as its text, apart from spaces. Uses that touch one token
    become one run.
    """
    token_ends = list(accumulate(map(_count_characters, tokens)))
    runs: list[Run] = []
    position = passed = 0
    for use in uses:
        start = passed + _count_characters(use.text[position : use.start])
        position, passed = use.end, start + _count_characters(use.form)
        first = bisect_right(token_ends, start)
        end = min(bisect_left(token_ends, passed) + 1, len(tokens))
        if runs and first < runs[-1][1]:
            first, _ = runs.pop()
        if first < end:
            runs.append((first, end))
    return runs


def _count_characters(text: str) -> int:
    """Count those that are no spaces, in the form in which a parser gets them."""
    return len("".join(fold_text(text).split()))


def _merge_runs(sentence: Sentence, runs: list[Run], word: str) -> Sentence:
    """Make each run one token. It takes the arc of the run's highest token, so a tree stays one."""
    words = list(sentence.words)
    runs = [(a, b) for a, b in runs if b > a + 1 or words[a].lower() != word.lower()]
    if not runs:
        return sentence
    heads = np.array(sentence.heads)
    depths = _measure_depths(heads)
    is_kept, arc_sources = np.ones(len(heads), bool), np.arange(len(heads))
    for first, end in runs:
        words[first] = word
        is_kept[first + 1 : end] = False
        arc_sources[first] = first + depths[first:end].argmin()
    kept, new_places = np.flatnonzero(is_kept), is_kept.cumsum() - 1
    return Sentence(
        [words[token] for token in kept],
        new_places[heads[arc_sources[kept]]].tolist(),
        [sentence.labels[token] for token in arc_sources[kept]],
    )


def _measure_depths(heads: np.ndarray) -> np.ndarray:
    """Count the arcs from each token up to its root. Each round doubles the distance covered."""
    depths, ancestors = (heads != np.arange(len(heads))).astype(int), heads
    for _ in range(len(heads).bit_length()):
        depths, ancestors = depths + depths[ancestors], ancestors[ancestors]
    return depths


def join_sentences(sentences: Sequence[Sentence]) -> Sentence:
    """Put sentences end to end as one, which then has several roots."""
    words: list[str] = []
    heads: list[int] = []
    labels: list[str] = []
    for sentence in sentences:
        heads += [len(words) + head for head in sentence.heads]
        words += sentence.words
        labels += sentence.labels
    return Sentence(words, heads, labels)


def parse_uses(
    parser: Parser,
    texts: Sequence[Sequence[Use]],
    words: Sequence[str],
    *,
    tokenised: bool = False,
    whole: bool = False,
) -> Sentences:
    """Give exactly one parse for each text, in which its uses are marked.

    Args:
        parser: The one that parses the texts.
        texts: The uses in each text. A text that has none is given as `[Use(text, 0, 0)]`.
        words: For each text, the spelling of its marked tokens.
        tokenised: Whether spaces separate the tokens already.
        whole: Whether a parse also has the text's sentences that hold no use.
    """
    parses = []
    parsed = parse_texts(parser, [uses[0].text for uses in texts], tokenised=tokenised)
    for sentences, uses, word in zip(parsed, texts, words, strict=True):
        if whole:
            sentences = [join_sentences(sentences)]
        marked = mark_uses(sentences, [use for use in uses if use.form], word)
        parses.append(join_sentences(marked or sentences))
    return Sentences.pack(parses)


def parse_uses_once(
    name: str,
    parser: Parser,
    texts: Sequence[Sequence[Use]],
    words: Sequence[str],
    *,
    tokenised: bool = False,
    whole: bool = False,
    gpus: Sequence[int] = (),
) -> Sentences:
    """Run `parse_uses` on all cores, unless the cache has its result.

    `name` is for the cache's file and for the progress bar. `gpus` are the indices of the CUDA
    devices that parse, if the parser can use them and the texts are worth starting processes for.
    """
    digest = hashlib.sha256(f"{parser.identity()} {tokenised} {whole}".encode())
    for uses, word in zip(texts, words, strict=True):
        digest.update(repr((uses[0].text, word, [use[1:] for use in uses])).encode())
    gpus = keep_usable_gpus(parser, gpus) if len(texts) > _JOB_TEXTS else ()
    worker = find_parser(parser.name, gpu=True) if gpus else parser
    parse = partial(parse_uses, worker, tokenised=tokenised, whole=whole)
    parts = [slice(at, at + _JOB_TEXTS) for at in range(0, len(texts), _JOB_TEXTS)]

    def parse_parts() -> Sentences:
        done = Workers(gpus=gpus).run(partial(parse, texts[part], words[part]) for part in parts)
        return Sentences.join(track_parts(done, f"Parsing {name}", len(parts)))

    file = f"{_name_parses(name, parser, len(texts))}-{digest.hexdigest()[:20]}"
    return _load_or_make(file, parse_parts)


def has_parsed(name: str, parser: Parser, count: int) -> bool:
    """Whether `parse_uses_once` has parsed so many texts under this name, with this parser."""
    pattern = f"{_name_parses(name, parser, count)}-*.safetensors"
    return any((cache_folder() / "parses").glob(pattern))


def parse_tokens_once(name: str, parser: Parser, sentences: Sentences) -> Sentences:
    """Parse a few sentences that have only tokens, unless the cache has their parses."""
    tokens = [sentence.words for sentence in sentences]
    file = f"{name}-{cache_key([parser.identity(), tokens])}"
    return _load_or_make(file, partial(parser.parse_tokens, tokens))


def _name_parses(name: str, parser: Parser, count: int) -> str:
    return f"{name}-{cache_key([parser.identity(), count])}"


def _load_or_make(name: str, make: Callable[[], Sentences]) -> Sentences:
    path = cache_folder() / "parses" / f"{name}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            make().save(path)
    try:
        return Sentences.load(path)
    except ValueError as error:
        raise FsldepError(f"The cached parses in {path} are damaged. Delete the file.") from error
