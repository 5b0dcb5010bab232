"""Print one run's scores on the terminal.

A score's key is a path, such as "additive/dn/mrr" for a method, "similarity/men" for the space
itself, or "coverage/dn" for the share of a benchmark's items that the space covers. On a
development split it begins with "dev/".
"""

from collections.abc import Iterator, Sequence
from typing import TextIO

from rich.console import Console

from fsldep.errors import escape_controls
from fsldep.evaluation.benchmarks.chimera import LENGTHS
from fsldep.evaluation.benchmarks.heldout import SIZES
from fsldep.evaluation.statistics import Estimate, Scores
from fsldep.evaluation.suite import DEV, is_builtin_score
from fsldep.fewshot import FewShotMethod
from fsldep.report.output import print_table
from fsldep.report.rows import TIERS, select_scores

SIMILARITY_TITLES = {"similarity/simlex": "SimLex-999", "similarity/men": "MEN"}

_METHODS_PER_TABLE = 3  # which fit side by side in 80 characters
_LOW_COVERAGE = 0.5  # the share of a benchmark's items below which there is a warning
# Keys that get no line of their own, as they are only there to judge other scores by.
_NOT_LISTED = ("coverage", "vocabulary_size", "chance_mrr", "constant_crw", "seen_crw")
_CRW_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)  # sentences
_CONTROL_SIZES = (1, 16)

# Each row's heading, its key under a method, and its key under coverage/.
_ROWS = [
    ("DN, MRR", "dn/mrr", "dn"),
    ("DN, median rank", "dn/median_rank", "dn"),
    *((f"Chimera, {n} sentences", f"chimera/l{n}", f"chimera/l{n}") for n in LENGTHS),
    *((f"CRW, {n}", f"crw/{n}", "crw") for n in _CRW_SIZES),
    *((f"CRW, {n}, shuffled", f"crw/shuffled/{n}", "crw") for n in _CONTROL_SIZES),
    *((f"CRW, {n}, margin", f"crw/margin/{n}", "crw") for n in _CONTROL_SIZES),
    *((f"heldout, {n}, MRR", f"heldout/{n}/mrr", "") for n in SIZES),
    *((f"heldout, {n}, median", f"heldout/{n}/median_rank", "") for n in SIZES),
]


def print_results(
    scores: Scores, methods: Sequence[FewShotMethod], file: TextIO | None = None
) -> None:
    """Print the scores on the test splits or, if there are none, on the development splits.

    Methods that read spelling or use a language model get tables of their own. With a `file`, all
    goes there in place of the terminal.
    """
    tested = any("/" in key and not key.startswith(DEV) for key in scores)
    if tested:
        split = {key: score for key, score in scores.items() if not key.startswith(DEV)}
    else:
        split = select_scores(scores, DEV)
    for (spelling, language_model), tier in TIERS.items():
        title = tier.title.lower() if spelling or language_model else "benchmark"
        if not tested:
            title += " (dev)"
        names = [
            method.name
            for method in methods
            if method.spelling == spelling and method.language_model == language_model
        ]
        for start in range(0, len(names), _METHODS_PER_TABLE):
            _print_methods(split, title, names[start : start + _METHODS_PER_TABLE], file)

    lines = list(_list_space_scores(split, methods, "" if tested else DEV))
    if "constant_crw" in split:
        lines.append(
            f"One vector for all words scores {split['constant_crw']:.3f} on CRW. A margin is the "
            "lead over that, or over sentences that are shuffled among the words if that is higher."
        )
    lines += _list_cautions(scores, select_scores(split, "coverage/"))
    console = Console(file=file, highlight=False, markup=False)
    for line in lines:
        console.print(escape_controls(line))


def _print_methods(scores: Scores, title: str, methods: Sequence[str], file: TextIO | None) -> None:
    """Print a table with a column for each method, if they have any scores."""
    own_keys = [key for key in select_scores(scores, f"{methods[0]}/") if not is_builtin_score(key)]
    own_rows = [(key, key, key.partition("/")[0]) for key in own_keys]  # of users' benchmarks
    rows = []
    for heading, key, coverage_key in [*_ROWS, *own_rows]:
        cells = [_format_score(scores.get(f"{method}/{key}"), key) for method in methods]
        if any(cells):
            coverage = scores.get(f"coverage/{coverage_key}")
            rows.append([heading, *cells, f"{coverage:.0%}" if coverage else ""])
    if rows:
        headings = [title, *methods, "coverage"]
        caption = "± half a 95% interval"
        print_table(
            headings, rows, left=[title], wrapped=headings, caption=caption, compact=True, file=file
        )


def _format_score(score: float | None, key: str) -> str:
    if score is None:
        return ""
    style = ",.0f" if key.endswith("rank") else ".3f"
    if not isinstance(score, Estimate):
        return f"{score:{style}}"
    low, high = score.interval
    return f"{score:{style}} ±{(high - low) / 2:{style}}"


def _list_space_scores(
    scores: Scores, methods: Sequence[FewShotMethod], prefix: str
) -> Iterator[str]:
    """Give a line for each score that is no method's. `prefix` was taken off their keys."""
    others = (*(method.name for method in methods), *_NOT_LISTED)
    for key, score in scores.items():
        if key.partition("/")[0] not in others:
            line = f"{SIMILARITY_TITLES.get(prefix + key, prefix + key)}: {score:.3f}"
            coverage = scores.get(f"coverage/{key}")
            yield line if coverage is None else f"{line} (coverage {coverage:.0%})"


def _list_cautions(scores: Scores, coverages: Scores) -> Iterator[str]:
    """Say what a reader must know to judge the scores."""
    low = [f"{share:.0%} of {key}" for key, share in coverages.items() if 0 < share < _LOW_COVERAGE]
    if low:
        yield (
            f"Warning: the space covers only {', '.join(low)}, so those scores mean little. "
            "More text gives it more words."
        )
    if seen := scores.get("seen_crw"):
        yield (
            f"The space has seen {seen:.0%} of CRW's rare words. To train without them, set "
            "data.exclude_words=crw."
        )
    words = scores["vocabulary_size"]
    yield (
        f"Among {words:,} words, chance gives MRR {scores['chance_mrr']:.4f} "
        f"and median rank {(words + 1) / 2:,.0f}."
    )
