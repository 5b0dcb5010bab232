"""Tabulate a report's overall scores and paired tests, beside those of the paper."""

from collections.abc import Iterable, Sequence

from fsldep.evaluation.benchmarks.heldout import SIZES
from fsldep.evaluation.statistics import Estimate, Scores, average_scores
from fsldep.evaluation.suite import CRW_SIZES, is_builtin_score
from fsldep.report.rows import TIERS, Comparison, ReportRow, Tier
from fsldep.report.scores import SIMILARITY_TITLES
from fsldep.report.tables import TEST_NOTE, Cell, ReportTable, format_leads, format_score

# Table 1 of Preda and Emerson 2022. Its column "L3" is the four-sentence trial.
PAPER_COLUMNS = {
    "dn/mrr": "DN MRR",
    "dn/median_rank": "DN median",
    **{f"chimera/l{n}": f"Chimera {n}" for n in (2, 4, 6)},
    **{f"crw/{n}": f"CRW {n}" for n in CRW_SIZES},
}
PAPER = {
    ("skipgram", "additive"): ".010 5312 .12 .19 .20 .11 .12 .13 .15 .15",
    ("skipgram", "dep_additive"): ".021 4007 .13 .20 .21 .12 .13 .14 .15 .16",
    ("depskipgram", "additive"): ".023 4671 .14 .21 .21 .11 .14 .15 .16 .17",
    ("depskipgram", "dep_additive"): ".027 3785 .16 .21 .23 .12 .15 .16 .17 .18",
    ("depmatrix", "additive"): ".017 3367 .13 .23 .25 .15 .17 .20 .22 .22",
    ("depmatrix", "dep_additive"): ".034 3140 .14 .26 .29 .18 .20 .22 .24 .25",
    ("depmatrix", "dm_additive"): ".019 3163 .15 .24 .31 .16 .20 .20 .21 .22",
}

_HELDOUT_COLUMNS = {f"heldout/{size}/mrr": f"heldout {size} MRR" for size in SIZES}
_ABOVE_SHUFFLED = "crw/above_shuffled"  # which a report works out from the other scores
_CONTROLLED_COLUMNS = {
    _ABOVE_SHUFFLED: "CRW above shuffled",
    "mean_margin": "Mean with CRW's margin",
}
_CONTROL_COLUMNS = {
    f"crw/{kind}/{size}": f"{kind.title()} {size}"
    for kind in ("shuffled", "margin")
    for size in CRW_SIZES
}
_ENOUGH_COVERAGE = 0.8  # a score on a smaller share of its benchmark's items is marked
_IN_THE_SLOT = {True: "made-up word", False: "real word", None: ""}  # by `ReportRow.disguised`
_BASELINES = ("chance_mrr", "constant_crw")
_SHARES = ("coverage/", "seen")  # how the keys begin that are shown as percentages
_COUNTS = {"vocabulary_size": "Words", "coverage/heldout/words": "Held-out words"}
_SPACE_HEADINGS = SIMILARITY_TITLES | _COUNTS | {"seen_crw": "CRW's rare words seen"}


def find_papers_best() -> Scores:
    """Take the best score in each column of the paper's table."""
    columns = zip(*(map(float, row.split()) for row in PAPER.values()), strict=True)
    return {
        key: min(column) if key.endswith("rank") else max(column)
        for key, column in zip(PAPER_COLUMNS, columns, strict=True)
    }


def summarise(
    rows: Sequence[ReportRow], comparisons: Sequence[Comparison], paper: Scores
) -> list[ReportTable]:
    """Make each tier's tables of scores and of paired tests, and those of controls and spaces."""
    present = {key for row in rows for key in row.scores}
    columns = {k: title for k, title in (PAPER_COLUMNS | _HELDOUT_COLUMNS).items() if k in present}
    columns |= {key: key for key in sorted(present) if not is_builtin_score(key)}
    columns |= {"mean": "Mean"} if "mean" in present else {}
    controlled = _CONTROLLED_COLUMNS if "crw/margin/1" in present else {}
    tables = []
    for tier in TIERS.values():
        if own := [row for row in rows if row.tier == tier]:
            beside = paper if tier.name == "context" else {}  # the paper's methods read no more
            pairs = [pair for pair in comparisons if pair.first.tier == tier]
            tables.append(_tabulate_scores(tier, own, columns, beside))
            tables.append(_tabulate_leads(tier, pairs, columns | controlled))
    tables += [_tabulate_controls(rows), _tabulate_spaces(rows)]
    return [table for table in tables if table.rows]


def _tabulate_scores(
    tier: Tier, rows: Sequence[ReportRow], columns: dict[str, str], paper: Scores
) -> ReportTable:
    """List each row's scores, under any that the paper has. `columns` maps keys to headings."""
    lines = []
    if columns.keys() & paper.keys():
        best = [format_score(paper.get(key), key) for key in columns]
        lines.append(["Preda and Emerson, best of each column", "", "", "", *best])
    for row in rows:
        about = [row.label, str(row.seeds), str(len(row.spaces)), _describe_slot(row)]
        lines.append(about + [_format_with_coverage(row, key) for key in columns])
    caption = (
        f"{tier.title}: means over seeds, with 95% bootstrap intervals over items and seeds. A "
        f"score on under {_ENOUGH_COVERAGE:.0%} of the items says so."
    )
    headings = ["Method", "Seeds", "Backgrounds", "In the slot", *columns.values()]
    return ReportTable(tier.name, caption, headings, lines)


def _describe_slot(row: ReportRow) -> str:
    """Say what the parser saw in a target's place."""
    if not row.reparsed and all(key.startswith("heldout/") for key in row.scores):
        return _IN_THE_SLOT[False]
    return _IN_THE_SLOT[row.disguised]


def _tabulate_leads(
    tier: Tier, comparisons: Sequence[Comparison], columns: dict[str, str]
) -> ReportTable:
    """Test the first row of each comparison against the second."""
    scores = [
        (_list_scores(first, columns), _list_scores(second, columns))
        for first, second in comparisons
    ]
    lines = [
        [first.label, second.label, *cells]
        for (first, second), cells in zip(
            comparisons, format_leads(scores, list(columns)), strict=True
        )
    ]
    caption = f"One row's scores less another's. For a rank, below 0 is better. {TEST_NOTE}"
    if _ABOVE_SHUFFLED in columns:
        caption += " Only the lead above shuffled sentences is owed to the words' own sentences."
    return ReportTable(f"{tier.name}_paired", caption, ["Row", "Less", *columns.values()], lines)


def _list_scores(row: ReportRow, keys: Iterable[str]) -> list[float | None]:
    """List a row's scores. That above shuffled sentences is a mean over CRW's sizes."""
    scores = dict(row.scores)
    sizes = [size for size in CRW_SIZES if f"crw/shuffled/{size}" in scores]
    if sizes:
        own, shuffled = (
            average_scores([scores[f"{kind}/{size}"] for size in sizes])
            for kind in ("crw", "crw/shuffled")
        )
        if isinstance(own, Estimate) and isinstance(shuffled, Estimate):
            scores[_ABOVE_SHUFFLED] = own.subtract(shuffled)
    return [scores.get(key) for key in keys]


def _tabulate_controls(rows: Sequence[ReportRow]) -> ReportTable:
    """List what each row scores on CRW without its words' own sentences, and its margins."""
    columns = {
        key: title
        for key, title in _CONTROL_COLUMNS.items()
        if any(key in row.scores for row in rows)
    }
    lines = [
        [
            row.label,
            format_score(row.of_space.get("constant_crw")),
            *(format_score(row.scores.get(key)) for key in columns),
        ]
        for row in rows
        if columns.keys() & row.scores.keys()
    ]
    caption = (
        "CRW's controls, by the number of sentences. The constant is one vector for all rare "
        "words, and shuffling gives each word another's sentences. The margin is the lead over the "
        "better of the two."
    )
    return ReportTable("crw_controls", caption, ["Method", "Constant", *columns.values()], lines)


def _tabulate_spaces(rows: Sequence[ReportRow]) -> ReportTable:
    """List each kind of space once."""
    present = {key for row in rows for key in row.of_space if key not in _BASELINES}
    keys = sorted(present, key=lambda key: (key.startswith(_SHARES), key))
    labels = {}
    for row in rows:
        cells = tuple(_format_space_score(row.of_space, key) for key in keys)
        if cells:
            labels[row.model, cells] = row.space_label
    lines = [[label, *cells] for (_, cells), label in labels.items()]
    headings = [_SPACE_HEADINGS.get(key, key.replace("coverage/", "Coverage of ")) for key in keys]
    caption = "The spaces, with their own scores and the share of each benchmark that they cover."
    return ReportTable("spaces", caption, ["Space", *headings], lines)


def _format_with_coverage(row: ReportRow, key: str) -> str:
    """Write a score, and the share of the items that it is on if that is low."""
    of_benchmark = row.of_space.get(f"coverage/{key.partition('/')[0]}", 1)
    coverage = row.of_space.get(f"coverage/{key}", of_benchmark)
    remark = f" on {coverage:.0%}" if coverage < _ENOUGH_COVERAGE else ""
    return format_score(row.scores.get(key), key, remark)


def _format_space_score(scores: Scores, key: str) -> str:
    if key not in scores:
        return ""
    if key in _COUNTS:
        return Cell(f"{scores[key]:,.0f}", {"": round(scores[key])})
    if key.startswith(_SHARES):
        return Cell(f"{scores[key]:.0%}", {"": scores[key]})
    return format_score(scores[key], key)
