"""Write a corpus as plain text, for timing tools that start from it and for distilling a parser.

    python scripts/raw_text.py wiki38m wiki.txt
    python scripts/raw_text.py en_ewt-ud-train.conllu.gz web.txt

A parsed corpus has lost its spacing, so the usual spacing of English is put back.
"""

import re
import sys
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

from fsldep.core.text import fold_text
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import find_builtin_corpus, read_corpus

SENTENCES_IN_A_LINE = 4  # about as many as in a paragraph of Wikipedia
NEEDLESS_SPACE = re.compile(
    r" (?=[,.;:!?%)\]/-]|(?:'(?:s|re|ve|ll|d|m)?|n't)(?: |$))|(?<=[(\[$/-]) "
)
QUOTATION = re.compile(r'" ([^"]*) "')


def read_lines(corpus: Path) -> Iterator[str]:
    for kind, run in groupby(read_corpus(corpus, Reader(min_words=8)), type):
        if kind is str:
            yield from run
        while sentences := list(islice(run, SENTENCES_IN_A_LINE)):
            line = fold_text(" ".join(word for sentence in sentences for word in sentence.words))
            yield NEEDLESS_SPACE.sub("", QUOTATION.sub(r'"\1"', line))


def main(corpus: str, out: str) -> None:
    path = find_builtin_corpus(corpus) if corpus == "wiki38m" else Path(corpus)
    with Path(out).open("x", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in read_lines(path))


if __name__ == "__main__":
    main(*sys.argv[1:])
