"""Read runs' predictions, break their scores down, and find the items on which two rows differ.

Only the items with a single sentence are used, since only those have one relation and one length.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsldep.errors import FsldepError, escape_controls
from fsldep.evaluation.predictions import FOLDER, name_benchmark, read_parse
from fsldep.evaluation.statistics import Estimate, average_seeds, estimate_mean, estimate_spearman
from fsldep.report.explanation import Explanation, lay_out_parse
from fsldep.report.output import unescape_formula
from fsldep.report.rows import Comparison, ReportRow
from fsldep.report.tables import TEST_NOTE, Cell, ReportTable, format_leads, format_score
from fsldep.uses.contexts import SLOT_TOKEN

log = logging.getLogger(__name__)

_MIN_GROUP = 20  # items; a smaller group's score says nothing
_OTHER = "other"
_LENGTH_STARTS = (1, 16, 26, 41)  # of the groups, in words
_FREQUENCY_STARTS = (1, 50, 200, 1000)
_CASES = 3  # items for each side of a comparison
_DRAWN_TOKENS = 15  # on each side of the slot

_TEXTS = ["split", "method", "word", "probe", "nearest", "relation", "sentences", "parse"]
_NUMBERS = ["size", "length", "frequency", "rank", "rating", "cosine"]


class Items(NamedTuple):
    """One report row's items of one benchmark, with each seed's outcome for them."""

    table: pd.DataFrame  # the first seed's rows of the file
    outcomes: np.ndarray  # (seeds, items): ranks, or else cosines

    @property
    def has_ranks(self) -> bool:
        return "rank" in self.table

    def matches(self, other: "Items") -> bool:
        """Whether both have the same items, with the same parses."""
        shared = ["word", "sentences", "parse"]
        return bool(self.table[shared].equals(other.table[shared]))

    def score(self, chosen: np.ndarray) -> list[Estimate]:
        """Compute each seed's MRR, or else Spearman's correlation, on the marked items."""
        outcomes, table = self.outcomes[:, chosen], self.table[chosen]
        words = table.word.to_numpy()
        if self.has_ranks:
            return [estimate_mean(1 / ranks, words) for ranks in outcomes]
        return [estimate_spearman(cosines, table.rating.to_numpy(), words) for cosines in outcomes]


ItemsByRow = dict[ReportRow, Items]


class Case(NamedTuple):
    """An item that one row ranks far better than another."""

    word: str
    ranks: list[float]  # of each of the two rows, as the median over its seeds
    nearest: list[str]  # each row's nearest words, with its first seed
    sentence: str
    picture: Explanation


class Differences(NamedTuple):
    """The items of a benchmark on which two rows differ most, in both directions."""

    benchmark: str
    comparison: Comparison
    cases: list[Case]

    def tabulate(self, name: str) -> ReportTable:
        """List the cases, without their pictures."""
        first, second = self.comparison
        caption = (
            f"{self.benchmark}: the words on which A, {first.label}, and B, {second.label}, differ "
            "most. A rank is the median over seeds, and the nearest words are the first seed's."
        )
        rows = [
            [
                *(Cell(f"{rank:,.0f}", {"": rank}) for rank in case.ranks),
                case.word,
                case.sentence,
                *case.nearest,
            ]
            for case in self.cases
        ]
        headings = ["Rank by A", "Rank by B", "Word", "Sentence", "Nearest by A", "Nearest by B"]
        return ReportTable(name, caption, headings, rows)


def read_items(rows: Sequence[ReportRow], split: str) -> dict[str, ItemsByRow]:
    """Read each row's items, by benchmark. A row has none unless all its seeds have the same."""
    read = cache(_read_file)
    found: dict[str, ItemsByRow] = {}
    for row in rows:
        if not all((folder / FOLDER).is_dir() for folder in row.folders):
            log.warning(
                "%s has a run without %s/. Evaluate its space again to see its items.",
                *(escape_controls(row.label), FOLDER),
            )
        for name in sorted(path.name for path in (row.folders[0] / FOLDER).glob("[!.]*.csv")):
            paths = [folder / FOLDER / name for folder in row.folders]
            tables = [read(path) for path in paths if path.is_file()]
            if len(tables) < len(paths) or any(table.empty for table in tables):
                continue
            first, *others = (_select(table, split, row.method) for table in tables)
            if len(first.table) and all(first.matches(other) for other in others):
                outcomes = np.vstack([each.outcomes for each in (first, *others)])
                found.setdefault(name_benchmark(Path(name).stem), {})[row] = Items(
                    first.table, outcomes
                )
    return dict(sorted(found.items()))


def _read_file(path: Path) -> pd.DataFrame:
    """Read the rows with one parsed sentence. Words such as "null" and "007" stay as they are.

    There are none for a user's benchmark with outcomes of another kind.
    """
    try:
        table = pd.read_csv(
            path,
            dtype=dict.fromkeys(_TEXTS, str) | dict.fromkeys(_NUMBERS, float),
            keep_default_na=False,
            na_values=dict.fromkeys(_NUMBERS, ""),
        )
        outcomes = ["rank"] if "rank" in table else ["rating", "cosine"]
        if "parse" in table and not {"word", *outcomes} <= set(table):
            return pd.DataFrame()
        texts = [column for column in _TEXTS if column != "probe"]
        table = table.loc[table["parse"] != "", [*texts, "length", "frequency", *outcomes]]
        if table[["length", *outcomes]].isna().any(axis=None):
            raise ValueError("a row is incomplete")
    except (ValueError, KeyError) as error:
        raise FsldepError(
            f"{path} is not as its run wrote it ({' '.join(str(error).split())}). Restore it, or "
            "move it away to report without it."
        ) from error
    return table.assign(**{column: table[column].map(unescape_formula) for column in texts})


def _select(table: pd.DataFrame, split: str, method: str) -> Items:
    """Take one method's rows, in an order that does not depend on the file's."""
    own = table[(table.split == split) & (table.method == method)]
    order = [column for column in ("word", "sentences", "rating") if column in own]
    own = own.sort_values(order).reset_index(drop=True)
    return Items(own, own["rank" if "rank" in own else "cosine"].to_numpy()[None])


def _group_by_relation(table: pd.DataFrame) -> pd.Series:
    counts = table.relation[table.relation != ""].value_counts()
    common = list(counts.index[counts >= _MIN_GROUP])
    groups = table.relation.where(table.relation.isin(common), _OTHER)
    return pd.Series(pd.Categorical(groups, list(dict.fromkeys([*common, _OTHER]))))


def _group_by_size(values: pd.Series, starts: Sequence[int]) -> pd.Series:
    ends = [f"to {start - 1}" for start in starts[1:]] + ["or more"]
    labels = [f"{start} {end}" for start, end in zip(starts, ends, strict=True)]
    return pd.cut(values, [*starts, np.inf], right=False, labels=labels)


# Each way to group items, with the phrase for its caption.
_FACTORS: dict[str, tuple[str, Callable[[pd.DataFrame], pd.Series]]] = {
    "relation": ("the slot's relation in the parse", _group_by_relation),
    "length": ("the sentence's length", lambda table: _group_by_size(table.length, _LENGTH_STARTS)),
    "frequency": (
        "the word's count in the corpus",
        lambda table: _group_by_size(table.frequency, _FREQUENCY_STARTS),
    ),
}


def break_down(
    benchmark: str, items: ItemsByRow, comparisons: Sequence[Comparison]
) -> Iterator[ReportTable]:
    """Tabulate the scores and the leads in groups of items, for each factor that gives several.

    The last row's items decide the groups. A row that was scored on others is left out.
    """
    leader = list(items.values())[-1]
    items = {row: own for row, own in items.items() if own.matches(leader)}
    pairs = [pair for pair in comparisons if pair.first in items and pair.second in items]
    for factor, (phrase, group) in _FACTORS.items():
        groups = group(leader.table)
        marks = {name: (groups == name).to_numpy() for name in groups.cat.categories}
        marks = {name: chosen for name, chosen in marks.items() if chosen.sum() >= _MIN_GROUP}
        if len(marks) < 2:
            continue
        marks = {"All": np.ones(len(groups), bool)} | marks
        scores = {
            row: [average_seeds(own.score(each), row.spaces) for each in marks.values()]
            for row, own in items.items()
        }
        lines = [["Items", *(Cell(str(each.sum()), {"": each.sum()}) for each in marks.values())]]
        lines += [[row.label, *map(format_score, own)] for row, own in scores.items()]
        leads = format_leads([(scores[a], scores[b]) for a, b in pairs], [""] * len(marks))
        lines += [[pair.label, *cells] for pair, cells in zip(pairs, leads, strict=True)]
        measure = "MRR" if leader.has_ranks else "Spearman's correlation in one draw"
        caption = f"{benchmark}: {measure} from one sentence, by {phrase}."
        if pairs:
            caption += f" {TEST_NOTE}"
        yield ReportTable(f"{benchmark}_by_{factor}", caption, ["Method", *marks], lines)


def find_differences(
    benchmark: str, items: ItemsByRow, comparison: Comparison
) -> Differences | None:
    """Find the items whose ranks have the highest ratio between two rows, each way round."""
    first, second = (items.get(row) for row in comparison)
    if not (first and second and first.has_ranks and first.matches(second)):
        return None
    ranks = np.array([np.median(each.outcomes, axis=0) for each in (first, second)])
    gains = np.log(ranks[1] / ranks[0])
    order = np.argsort(-gains, kind="stable")
    chosen = [*order[gains[order] > 0][:_CASES], *order[gains[order] < 0][-_CASES:]]
    cases = []
    for index in chosen:
        item = first.table.iloc[index]
        nearest = [each.table.nearest[index] for each in (first, second)]
        title = f"{item.word}: rank {ranks[0, index]:,.0f} by A, and {ranks[1, index]:,.0f} by B"
        picture = _draw_parse(title, item.sentences, item.parse)
        cases.append(Case(item.word, ranks[:, index].tolist(), nearest, item.sentences, picture))
    return Differences(benchmark, comparison, cases) if cases else None


def _draw_parse(title: str, sentence: str, arcs: str) -> Explanation:
    """Draw the part of a parse that is near its first slot."""
    parse = read_parse(sentence, arcs)
    slots = [place for place, word in enumerate(parse.words) if word == SLOT_TOKEN]
    centre = slots[0] if slots else 0
    shown = range(len(parse.words))[max(0, centre - _DRAWN_TOKENS) : centre + _DRAWN_TOKENS + 1]
    return Explanation(title, [lay_out_parse(parse, shown, slots, [0.0] * len(shown))], inputs=())
