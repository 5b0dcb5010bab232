"""Scores as a table on the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from fsldep.evaluation.base import Scores
from fsldep.evaluation.chimera import LENGTHS
from fsldep.evaluation.heldout import SIZES

# (heading, key under a method, key under coverage/)
_ROWS = [
    ("DN, MRR", "dn/mrr", "dn"),
    ("DN, median rank", "dn/median_rank", "dn"),
    *((f"Chimera, {n} sentences", f"chimera/l{n}", f"chimera/l{n}") for n in LENGTHS),
    *((f"CRW, {2**power}", f"crw/{2**power}", "crw") for power in range(8)),
    *((f"heldout, {n}, MRR", f"heldout/{n}/mrr", "") for n in SIZES),
    *((f"heldout, {n}, median rank", f"heldout/{n}/median_rank", "") for n in SIZES),
]


def print_results(scores: Scores, methods: Sequence[str]) -> None:
    """The test splits' scores, with a column for each method."""
    table = Table("benchmark", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for heading in [*methods, "coverage"]:
        table.add_column(heading, justify="right")
    for heading, key, coverage in _ROWS:
        values = [scores.get(f"{method}/{key}") for method in methods]
        if values and None not in values:
            style = ",.0f" if key.endswith("rank") else ".3f"
            share = scores.get(f"coverage/{coverage}")
            table.add_row(
                heading, *(f"{v:{style}}" for v in values), f"{share:.0%}" if share else ""
            )
    console = Console(highlight=False, markup=False)
    if table.rows:
        console.print(table)
    for heading, key in [("SimLex-999", "similarity/simlex"), ("MEN", "similarity/men")]:
        if key in scores:
            console.print(
                f"{heading}: {scores[key]:.3f} (coverage {scores[f'coverage/{key}']:.0%})"
            )
    words = scores["vocabulary_size"]
    console.print(
        f"Among {words:,} words, chance gives MRR {scores['chance_mrr']:.4f} "
        f"and median rank {(words + 1) / 2:,.0f}."
    )
