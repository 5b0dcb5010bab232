"""A report's tables."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fsldep.evaluation.benchmarks.heldout import SIZES
from fsldep.evaluation.bootstrap import Estimate, paired_p
from fsldep.evaluation.statistics import Scores
from fsldep.evaluation.suite import is_shipped
from fsldep.report.paper import COLUMNS, papers_best
from fsldep.report.rows import Row
from fsldep.report.tiers import TIERS

_HELDOUT = {f"heldout/{size}/mrr": f"heldout {size} MRR" for size in SIZES}
_ENOUGH = 0.8  # a benchmark's share, below which a score is marked
_SLOTS = {True: "made-up word", False: "real word", None: ""}
_NOT_SCORES = ("chance_mrr", "constant_crw")
_SPACE_HEADINGS = {
    "similarity/simlex": "SimLex-999",
    "similarity/men": "MEN",
    "vocabulary_size": "Words",
    "coverage/heldout/words": "Held-out words",
    "seen_crw": "CRW's rare words seen",
}


class ReportTable(NamedTuple):
    name: str
    caption: str
    headings: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        rows = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join(f"| {' | '.join(map(_escaped, row))} |" for row in rows)


def figure(value: float, key: str, sign: str = "") -> str:
    digits = 0 if key.endswith("rank") else 3
    return re.sub(r"^([-+]?)0\.", r"\1.", f"{value:{sign}.{digits}f}")


def tables(rows: Sequence[Row], *, paper: bool) -> list[ReportTable]:
    present = {key for row in rows for key in row.scores}
    columns = {key: heading for key, heading in (COLUMNS | _HELDOUT).items() if key in present}
    columns |= {key: key for key in sorted(present) if not is_shipped(key)}
    found = []
    for reads, tier in TIERS.items():
        if not (own := [row for row in rows if row.tier == tier]):
            continue
        lines = [
            [
                r.label,
                str(r.seeds),
                str(r.backgrounds),
                _SLOTS[r.disguised],
                *(_covered(r, key) for key in columns),
            ]
            for r in own
        ]
        if paper and not any(reads) and columns.keys() & COLUMNS.keys():
            best = [figure(papers_best()[key], key) if key in COLUMNS else "" for key in columns]
            lines.insert(0, ["Preda and Emerson, best of each column", "", "", "", *best])
        caption = (
            f"{tier.title}: means over seeds, with 95% bootstrap intervals over the items. A score "
            f"on under {_ENOUGH:.0%} of the items says so."
        )
        headings = ["Method", "Seeds", "Backgrounds", "In the slot", *columns.values()]
        found.append(ReportTable(tier.name, caption, headings, lines))
        found += _paired(f"{tier.name}_paired", own, columns | {"mean": "Mean"})
    return found + _spaces(rows)


def _spaces(rows: Sequence[Row]) -> list[ReportTable]:
    """A line for each kind of space, under the name of its best row."""
    present = {key for row in rows for key in row.of_space if key not in _NOT_SCORES}
    keys = sorted(present, key=lambda key: (key.startswith(("coverage/", "seen")), key))
    lines = {
        (row.model, *(_of_space(row.of_space, key) for key in keys)): row.label for row in rows
    }
    headings = [_SPACE_HEADINGS.get(key, key.replace("coverage/", "Coverage of ")) for key in keys]
    caption = "The spaces, with their own scores and the share of each benchmark that they cover."
    cells = [[label, *line[1:]] for line, label in lines.items()]
    return [ReportTable("spaces", caption, ["The space of", *headings], cells)] if keys else []


def _of_space(scores: Scores, key: str) -> str:
    if key not in scores or key in ("vocabulary_size", "coverage/heldout/words"):
        return f"{scores[key]:,.0f}" if key in scores else ""
    return f"{scores[key]:.0%}" if key.startswith(("coverage/", "seen")) else _score(scores, key)


def _covered(row: Row, key: str) -> str:
    coverage = (row.of_space.get(f"coverage/{k}") for k in (key, key.partition("/")[0]))
    share = next((each for each in coverage if each is not None), 1)
    return (score := _score(row.scores, key)) + f" on {share:.0%}" * bool(score and share < _ENOUGH)


def _paired(name: str, rows: Sequence[Row], columns: dict[str, str]) -> list[ReportTable]:
    """The best row against each other that was scored on the same items."""
    *others, best = rows
    lines = [
        [row.label, *(_lead(best, row, key) for key in columns)]
        for row in others
        if row.vocabulary == best.vocabulary
    ]
    caption = f"The lead of {best.label}, with two-sided p from the paired bootstrap."
    return [ReportTable(name, caption, ["Over", *columns.values()], lines)] if lines else []


def _score(scores: Scores, key: str) -> str:
    score = scores.get(key)
    if not isinstance(score, Estimate):
        return "" if score is None else figure(score, key)
    low, high = (figure(end, key) for end in score.interval)
    return f"{figure(score, key)} ({low}, {high})"


def _lead(best: Row, other: Row, key: str) -> str:
    ours, theirs = best.scores.get(key), other.scores.get(key)
    if not isinstance(ours, Estimate) or not isinstance(theirs, Estimate):
        return ""
    return f"{figure(ours - theirs, key, '+')} (p {figure(paired_p(ours, theirs), '')})"


def _escaped(text: str) -> str:
    """Labels hold users' paths and settings. An underscore within a word is no markup."""
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def markdown(found: Sequence[ReportTable]) -> str:
    return "\n\n".join(f"{_escaped(table.caption)}\n\n{table.markdown()}" for table in found)
