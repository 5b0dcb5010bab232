"""Time inference.

    python benchmarks/inference.py SPACE CORPUS

SPACE is a trained space, and CORPUS is its prepared store or its CoNLL-U files, which give real
sentences. A batch is timed in turns with spaCy alone on the same text, and reopening a large file
beside gensim reading it.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

import fsldep
from fsldep.core.sentence import Sentence, Sentences
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.fewshot import Contexts, episodes
from fsldep.fewshot.registry import choose_default_method, find_method
from fsldep.parsing.interface import find_parser
from fsldep.space.formats import word2vec

WORDS, TURNS = 10_000, 2
EXAMPLE = ["conflagration", "The conflagration destroyed the old town."]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def examples(corpus: Path) -> tuple[list[str], list[Sentence]]:
    """Sentences, each with its longest word."""
    parses = (each for each in read_corpus(corpus, Reader()) if isinstance(each, Sentence))
    chosen = list(islice((p for p in parses if any(map(str.isalpha, p.words))), WORDS))
    return [max(filter(str.isalpha, parse.words), key=len) for parse in chosen], chosen


def time_method(path: str, name: str, words: list[str], parses: list[Sentence]) -> None:
    space = fsldep.load(path)
    warm = seconds(lambda: space.infer(*EXAMPLE, name), 51)
    command = [sys.executable, "-m", "fsldep", "infer", path, *EXAMPLE, "--method", name]
    cold = seconds(lambda: subprocess.run(command, check=True, capture_output=True), 3)

    method, packed = find_method(name, space), Sentences.pack(parses)
    each = episodes(np.arange(len(words))[:, None], len(words))
    parsed = seconds(
        lambda: method(space, Contexts.build(packed, words, space.vocabulary), each, words)
    )
    print(
        f"{name}: warm {warm * 1000:.1f} ms; cold command {cold:.1f} s; "
        f"{len(words) / parsed:,.0f} parsed sentences/s",
        flush=True,
    )


def time_batch(path: str, words: list[str], parses: list[Sentence]) -> None:
    texts, ours, theirs = [" ".join(parse.words) for parse in parses], [], []
    for _ in range(TURNS):
        space = fsldep.load(path)  # anew, so that nothing is remembered about the words
        parser = find_parser(space.parser)
        ours.append(seconds(partial(space.infer_many, list(zip(words, texts, strict=True)))))
        theirs.append(seconds(partial(parser.parse_each, texts)))
    print(
        f"{len(words):,} words by {choose_default_method(space)}: "
        f"{statistics.mean(ours):.1f} s, which is "
        f"{sum(theirs) / sum(ours):.0%} of the speed of its parser alone",
        flush=True,
    )


def time_reopening(rows: int = 400_000, dim: int = 300) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FSLDEP_CACHE"], path = scratch, Path(scratch) / "vectors.bin"
        random = np.random.default_rng(0)
        entries = ((f"word{row}", random.random(dim, np.float32)) for row in range(rows))
        with path.open("wb") as file:
            file.writelines(word2vec.encode(entries, rows, dim, binary=True))
        first = seconds(lambda: fsldep.load(path))
        again = seconds(lambda: fsldep.load(path).neighbours("word7"), 3)
        peer = seconds(lambda: KeyedVectors.load_word2vec_format(str(path), binary=True))
    print(
        f"{rows:,} x {dim}: converted in {first:.1f} s; reopened and searched in {again:.2f} s; "
        f"gensim reads it in {peer:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("space")
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    words, parses = examples(arguments.corpus)
    held = fsldep.load(arguments.space).fits
    for name in [
        "dep_additive",
        *(n for n in ("dep_alacarte", "dep_alacarte_spelling") if n in held),
    ]:
        time_method(arguments.space, name, words, parses)
    time_batch(arguments.space, words, parses)
    time_reopening()


if __name__ == "__main__":
    main()
