"""Scores as a table on the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from fsldep.evaluation.benchmarks.chimera import LENGTHS
from fsldep.evaluation.benchmarks.heldout import SIZES
from fsldep.evaluation.bootstrap import Estimate
from fsldep.evaluation.statistics import Scores
from fsldep.evaluation.suite import DEV, is_shipped
from fsldep.fewshot import FewShotMethod
from fsldep.report.tiers import TIERS

_COLUMNS = 3  # methods side by side in 80 characters
_TOO_LITTLE = 0.5  # of a benchmark's items
_TITLES = {"similarity/simlex": "SimLex-999", "similarity/men": "MEN"}
_NOT_LISTED = ("coverage", "vocabulary_size", "chance_mrr", "constant_crw", "seen_crw")

# (heading, key under a method, key under coverage/)
_ROWS = [
    ("DN, MRR", "dn/mrr", "dn"),
    ("DN, median rank", "dn/median_rank", "dn"),
    *((f"Chimera, {n} sentences", f"chimera/l{n}", f"chimera/l{n}") for n in LENGTHS),
    *((f"CRW, {2**power}", f"crw/{2**power}", "crw") for power in range(8)),
    *((f"heldout, {n}, MRR", f"heldout/{n}/mrr", "") for n in SIZES),
    *((f"heldout, {n}, median", f"heldout/{n}/median_rank", "") for n in SIZES),
]


def print_results(scores: Scores, methods: Sequence[FewShotMethod]) -> None:
    """The test splits' scores, or failing those the development splits'."""
    console = Console(highlight=False, markup=False)
    tested = any("/" in key and not key.startswith(DEV) for key in scores)
    prefix = "" if tested else DEV
    for reads, tier in TIERS.items():
        kind = tier.title.lower() if any(reads) else "benchmark"
        names = [m.name for m in methods if (m.spelling, m.language_model) == reads]
        for start in range(0, len(names), _COLUMNS):
            heading = kind if tested else f"{kind} (dev)"
            table = _table(scores, heading, prefix, names[start : start + _COLUMNS])
            if table.rows:
                console.print(table)
    names = [method.name for method in methods]
    for key, score in scores.items():
        first = key.removeprefix(prefix).partition("/")[0]
        if key.startswith(DEV) != tested and first not in (*names, *_NOT_LISTED):
            share = scores.get(f"{prefix}coverage/{key.removeprefix(prefix)}")
            coverage = "" if share is None else f" (coverage {share:.0%})"
            console.print(f"{_TITLES.get(key, key)}: {score:.3f}{coverage}")
    shares = {
        k.removeprefix(f"{prefix}coverage/"): v
        for k, v in scores.items()
        if k.startswith(f"{prefix}coverage/")
    }
    if low := [f"{v:.0%} of {k}" for k, v in shares.items() if 0 < v < _TOO_LITTLE]:
        console.print(
            f"Warning: the space covers only {', '.join(low)}, so those scores mean little. "
            "More text gives it more words."
        )
    if seen := scores.get("seen_crw"):
        console.print(
            f"The space has seen {seen:.0%} of CRW's rare words. To train without them, set "
            "data.exclude_words=crw."
        )
    words = scores["vocabulary_size"]
    console.print(
        f"Among {words:,} words, chance gives MRR {scores['chance_mrr']:.4f} "
        f"and median rank {(words + 1) / 2:,.0f}."
    )


def _table(scores: Scores, title: str, prefix: str, methods: Sequence[str]) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD, padding=0, caption="± half a 95% interval")
    for heading in [*methods, "coverage"]:
        table.add_column(heading, justify="right")
    start = f"{prefix}{methods[0]}/"
    keys = [key.removeprefix(start) for key in scores if key.startswith(start)]
    others = [(key, key, key.partition("/")[0]) for key in keys if not is_shipped(key)]
    for heading, key, coverage in [*_ROWS, *others]:
        if any(cells := [_cell(scores.get(f"{prefix}{name}/{key}"), key) for name in methods]):
            share = scores.get(f"{prefix}coverage/{coverage}")
            table.add_row(heading, *cells, f"{share:.0%}" if share else "")
    return table


def _cell(score: float | None, key: str) -> str:
    style = ",.0f" if key.endswith("rank") else ".3f"
    if not isinstance(score, Estimate):
        return "" if score is None else f"{score:{style}}"
    low, high = score.interval
    return f"{score:{style}} ±{(high - low) / 2:{style}}"
