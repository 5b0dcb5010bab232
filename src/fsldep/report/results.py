"""Results on the terminal, and as JSON."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fsldep.api import Result, Space
from fsldep.report.figure import printable
from fsldep.space.search import Neighbours

_SKIPPED = 5  # that are listed
_DRAWN = 15  # words on a map


def _neighbours(result: Result, count: int, raw: bool) -> Neighbours:
    return [] if result.vector is None else result.neighbours(count, raw=raw)


def print_json(
    results: Sequence[Result], count: int, *, raw: bool = False, explain: bool = False
) -> None:
    """One object on each line."""
    for result in results:
        entry, neighbours = result.as_json(), _neighbours(result, count, raw)
        entry["neighbours"] = [{"word": w, "cosine": round(cosine, 4)} for w, cosine in neighbours]
        if explain and result.vector is not None:
            entry["contributions"] = result.explain().contributions
        print(json.dumps(entry, ensure_ascii=False))


def print_table(results: Sequence[Result], count: int, *, raw: bool = False) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("word", "status", "confidence", "sentences", "neighbours"):
        table.add_column(heading, overflow="fold", no_wrap=heading not in ("word", "neighbours"))
    for result in results:
        about = [
            ", ".join(word for word, _ in _neighbours(result, count, raw)),
            re.sub(r"(?<=two senses): .*", ".", result.message),
        ]
        cells = [result.word, result.status, f"{result.confidence:.2f}", str(len(result.sentences))]
        table.add_row(*(Text(printable(c)) for c in [*cells, "; ".join(filter(None, about))]))
    Console().print(table)
    for result in results[:1]:
        print(printable(f"By {result.method}" + f" ({result.fit})" * bool(result.fit) + "."))


def print_one(result: Result, count: int, *, raw: bool, explain: bool) -> None:
    vector, neighbours = result.require_vector(), result.neighbours(count, raw=raw)
    start = " ".join(f"{value:.3f}" for value in vector[:4])
    lines = [
        f"{result.word}: {result.status}, by {result.description}. {result.message}",
        *(f"  used: {sentence}" for sentence in result.sentences),
        *(f"  skipped: {text}" for text in result.skipped[:_SKIPPED]),
        f"  vector: {start} ... ({len(vector)} numbers; --json has all)",
        "",
        *(f"  {cosine:.3f}  {word}" for word, cosine in neighbours),
    ]
    print("\n".join(printable(line).rstrip() for line in lines))
    if explain:
        print(f"\n{result.explain()}")


def draw(space: Space, results: Sequence[Result], path: Path, *, overwrite: bool) -> None:
    """Save a map of the most confident results."""
    most_confident = sorted(results, key=lambda each: -each.confidence)[:_DRAWN]
    space.map(most_confident).save(path, overwrite=overwrite)
