"""Raw text to parses: a trained parser beside spaCy's, and how far they agree.

    OMP_NUM_THREADS=1 python benchmarks/parser_speed.py DIR/parser TEXT [--spacy en_core_web_sm]

Both read the text once, in the pieces that `prepare` would give them, and take turns.
"""

import argparse
import time
from pathlib import Path

from fsldep.core.sentence import Sentences
from fsldep.corpus.formats.recognition import recognise
from fsldep.corpus.readers import Reader
from fsldep.parsing.interface import find_parser
from fsldep.parsing.neural.treebank import compare_parses


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parser")
    options.add_argument("text", type=Path)
    options.add_argument("--spacy", default="en_core_web_sm")
    arguments = options.parse_args()
    parsers = [find_parser(arguments.spacy), find_parser(arguments.parser)]
    for parser in parsers:
        parser.parse_text(["This loads the model."])
    seconds, parts = [0.0, 0.0], ([], [])
    for piece in Reader(min_words=8).pieces(arguments.text, recognise(arguments.text, "utf-8")):
        texts = list(piece())
        for index, parser in enumerate(parsers):
            start = time.perf_counter()
            parts[index].append(parser.parse_text(texts))
            seconds[index] += time.perf_counter() - start

    theirs, ours = map(Sentences.join, parts)
    assert [w for s in theirs for w in s.words] == [w for s in ours for w in s.words]
    tokens, same = len(ours.tokens), compare_parses(ours, theirs)
    for name, spent in zip((arguments.spacy, arguments.parser), seconds, strict=True):
        print(f"{name}: {tokens / spent:,.0f} tokens/s")
    print(f"{seconds[0] / seconds[1]:.1f} times as fast, on {tokens:,} tokens")
    print(f"The same head: {same['uas'].mean():.1%}. And the same label: {same['las'].mean():.1%}.")


if __name__ == "__main__":
    main()
