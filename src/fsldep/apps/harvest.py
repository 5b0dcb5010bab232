"""`fsldep harvest`"""

import sys
from argparse import Namespace
from collections import Counter

from fsldep.api.space import load, new_folder
from fsldep.core.files import check_apart, check_new
from fsldep.core.settings import Probability, check_value
from fsldep.core.vocabulary import UNKNOWN
from fsldep.errors import FsldepError
from fsldep.report.results import draw, print_json, print_table
from fsldep.space.formats.load import list_inputs, list_space_inputs
from fsldep.uses.files import read_words

_SHOWN, _NEIGHBOURS = 20, 5


def main(arguments: Namespace) -> None:
    inputs = [arguments.corpus, arguments.words, *list_inputs(arguments.space, arguments.parser)]
    check_apart([arguments.out, arguments.map], inputs)
    out = new_folder(arguments.out)
    least = check_value("--min-confidence", arguments.min_confidence, Probability)
    check_new(arguments.map, (".svg", ".png", ".html"), overwrite=arguments.overwrite)
    words = read_words(arguments.words) if arguments.words else None
    space = load(arguments.space, **arguments.loading)
    check_apart([arguments.map], list_space_inputs(space))  # whose own parser is known only now
    found = space.harvest(
        arguments.corpus,
        words,
        min_count=arguments.min_count,
        max_sentences=arguments.max_sentences,
        method=arguments.method,
        encoding=arguments.encoding,
        format=arguments.format,
        column=arguments.column,
        workers=arguments.workers,
        phrases=arguments.phrases,
        inflections=arguments.inflections,
    )
    if not found:
        raise FsldepError(f"No unknown word occurs {arguments.min_count} times. Lower --min-count.")
    results = [each for each in found if each.vector is None or each.confidence >= least]
    placed = sorted((r for r in results if r.vector is not None), key=lambda r: -r.confidence)
    known = int((space.vocabulary.ids(each.word for each in placed) != UNKNOWN).sum())
    extended = space.extended(results, replace=arguments.replace)
    if extended is not space:
        extended.save(out)
    if arguments.json:
        print_json(results, _NEIGHBOURS)
    else:
        failed = [each for each in results if each.vector is None]
        print_table(placed[:_SHOWN] + failed[:_SHOWN], _NEIGHBOURS)
    statuses = Counter(result.status for result in results)
    notes = [", ".join(f"{count:,} {status}" for status, count in statuses.most_common())]
    fate = "given new vectors" if arguments.replace else "left as they were"
    notes += [f"{known:,} known already, and {fate}"] * bool(known)
    notes += [f"{len(found) - len(results):,} below --min-confidence"] * (len(found) > len(results))
    summary = "; ".join(filter(None, notes))
    if extended is space:
        raise FsldepError(f"No word was added, so nothing was written ({summary}).")
    if arguments.map:
        draw(space, placed, arguments.map, overwrite=arguments.overwrite)
    added = len(placed) - known
    print(f"Added {added:,} words ({summary}). The extended space is in {out}", file=sys.stderr)
